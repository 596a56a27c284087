"""The formats that conv-export writes."""
