// RUN: not conv-opt %s -split-input-file -verify-diagnostics 2>&1 | filecheck %s

// CHECK: unexpected.mlir:4:4: error: expected error "never" was not produced
// expected-error @+1 {{never}}
func.func private @fine()

// -----

// CHECK: unexpected.mlir:10:1: error: unexpected error: 'func.func' op symbol declaration cannot have public visibility
func.func @public()

// -----

// CHECK: func.func private @still_printed()
func.func private @still_printed()
