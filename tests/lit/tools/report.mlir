// RUN: conv-opt %s --lift-convs --to-nchw --report 2>&1 -o /dev/null | filecheck %s
// RUN: conv-opt %s --lift-convs --to-nchw --to-nhwc --report=json 2>&1 -o /dev/null \
// RUN:   | filecheck %s --check-prefix=JSON

//      CHECK: pass time ops convolutions composites transposes bytes moved
// CHECK-NEXT: (input) 5 1 0 0 0 B
// CHECK-NEXT: lift-convs {{[0-9.]+}} s 5 -> {{[0-9]+}} 1 0 -> 1 0 0 B
// CHECK-NEXT: to-nchw {{.*}} 1 1 0 -> 2 0 B -> 400 B
//      CHECK: composites:
// CHECK-NEXT: 1 conv2d_with_relu
//      CHECK: left by to-nchw:
// CHECK-NEXT: 2 {{.*}}signature
// CHECK-NEXT: report.mlir:{{[0-9]+:[0-9]+}}: tf.Transpose {{.*}}tensor<1x3x4x5xf32>
// CHECK-NEXT: report.mlir:{{[0-9]+:[0-9]+}}: tf.Transpose {{.*}}tensor<1x4x5x2xf32>

// Transposes that a later pass takes out are not left.
//      JSON: "name": "to-nchw",
//      JSON: "transposed_bytes": 400,
//      JSON: "output": {
//      JSON: "transposes": 0,
//      JSON: "left": []

func.func @main(%x: tensor<1x4x5x3xf32>) -> tensor<1x4x5x2xf32> {
  %w = "tf.Const"() {value = dense<1.0> : tensor<2x2x3x2xf32>} : () -> tensor<2x2x3x2xf32>
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x4x5x3xf32>, tensor<2x2x3x2xf32>) -> tensor<1x4x5x2xf32>
  %1 = "tf.Relu"(%0) : (tensor<1x4x5x2xf32>) -> tensor<1x4x5x2xf32>
  return %1 : tensor<1x4x5x2xf32>
}
