"""Minimum cut, by highest-label push-relabel.

Augmenting paths would walk a long chain of layers once per path. Pushing gathers all the flow
along it in one walk.
"""

SOURCE, SINK = 0, 1


class FlowNetwork:
    """Vertices are numbers. Edge `e ^ 1` is the reverse of edge `e`."""

    def __init__(self) -> None:
        self._edges: list[list[int]] = [[], []]
        self._head: list[int] = []
        self._room: list[int] = []

    def add_vertex(self) -> int:
        self._edges.append([])
        return len(self._edges) - 1

    def add_edge(self, tail: int, head: int, capacity: int) -> None:
        """The cut pays `capacity` if `tail` is on the source's side and `head` is not."""
        if tail != head and tail != SINK and head != SOURCE:
            self._edges[tail].append(len(self._head))
            self._edges[head].append(len(self._head) + 1)
            self._head += (head, tail)
            self._room += (capacity, 0)

    def source_side(self) -> set[int]:
        """The smallest source side among the cheapest cuts. This uses the network up."""
        head, room = self._head, self._room
        excess = [0] * len(self._edges)
        for edge in self._edges[SOURCE]:
            excess[head[edge]] += room[edge]
            room[edge] = 0
        while self._push(excess):
            pass
        # Flow that found no way to the sink would go back to the source.
        pending = [vertex for vertex, left in enumerate(excess) if left and vertex != SINK]
        side = {SOURCE, *pending}
        while pending:
            for edge in self._edges[pending.pop()]:
                if room[edge] and head[edge] not in side:
                    side.add(head[edge])
                    pending.append(head[edge])
        return side

    def _distances_to_sink(self) -> list[int]:
        """The number of vertices stands for "out of reach"."""
        head, room, far = self._head, self._room, len(self._edges)
        distance = [far] * far
        distance[SINK] = 0
        queue = [SINK]
        for vertex in queue:
            for edge in self._edges[vertex]:
                tail = head[edge]
                if distance[tail] == far and room[edge ^ 1] and tail != SOURCE:
                    distance[tail] = distance[vertex] + 1
                    queue.append(tail)
        return distance

    def _push(self, excess: list[int]) -> bool:
        """Pushes until done, or until measuring the distances anew is cheaper: then True."""
        head, room, far = self._head, self._room, len(self._edges)
        height, budget = self._distances_to_sink(), len(head)
        active: list[list[int]] = [[] for _ in range(far)]
        for vertex, left in enumerate(excess):
            if left and 0 < height[vertex] < far:
                active[height[vertex]].append(vertex)
        next_edge, level = [0] * far, far - 1
        while level > 0 and budget >= 0:
            if not active[level]:
                level -= 1
                continue
            vertex = active[level].pop()
            edges = self._edges[vertex]
            while excess[vertex] and next_edge[vertex] < len(edges):
                edge = edges[next_edge[vertex]]
                if not room[edge] or height[lower := head[edge]] != level - 1:
                    next_edge[vertex] += 1
                    continue
                if not excess[lower]:
                    active[level - 1].append(lower)
                amount = min(excess[vertex], room[edge])
                room[edge] -= amount
                room[edge ^ 1] += amount
                excess[vertex] -= amount
                excess[lower] += amount
            if excess[vertex]:
                lowest = min((height[head[edge]] for edge in edges if room[edge]), default=far)
                height[vertex], next_edge[vertex] = min(lowest + 1, far), 0
                budget -= len(edges)
                if height[vertex] < far:
                    level = height[vertex]
                    active[level].append(vertex)
        return budget < 0
