// RUN: conv-opt %s --pass-pipeline='builtin.module(func.func(cse), tf-shape-inference{input-arg-shapes=3})' | filecheck %s
// RUN: conv-opt - --cse -tf-shape-inference='input-arg-shapes=3 max-iterations=2' -verify-each < %s | filecheck %s
// RUN: conv-opt %s -cse -canonicalize -mlir-print-ir-after-all -mlir-timing -o %t 2>&1 | filecheck %s --check-prefix=DUMP
// RUN: not conv-opt %s --to-nchv 2>&1 | filecheck %s --check-prefix=TYPO
// RUN: not conv-opt %s -tf-shape-inference=shapes=3 2>&1 | filecheck %s --check-prefix=OPTION
// RUN: conv-opt --help | filecheck %s --check-prefix=HELP

// CHECK: @main(%arg0: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>)
// CHECK-NEXT: %0 = "tf.Neg"
// CHECK-NEXT: return %0, %0
func.func @main(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %0 = "tf.Neg"(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %1 = "tf.Neg"(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %0, %1 : tensor<?xf32>, tensor<?xf32>
}

// DUMP: IR Dump After cse
// DUMP: IR Dump After canonicalize
// DUMP: Total Execution Time
// DUMP: Parser
// DUMP: cse
// DUMP: Output

// TYPO: conv-opt: error: unknown flag '--to-nchv'; did you mean '--to-nchw'?
// OPTION: error: tf-shape-inference has no option 'shapes': it takes input-arg-shapes

// HELP: --lift-convs
// HELP: --to-nchw
// HELP: --canonicalize
// HELP: --tf-layout-assignment
// HELP: force-data-format=
// HELP: --split-input-file
