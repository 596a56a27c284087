// RUN: conv-opt %s --view-op-graph 2>&1 -o /dev/null | filecheck %s
// RUN: not conv-opt %s --view-op-graph=output=%t.jpg 2>&1 | filecheck %s --check-prefix=FORMAT

// FORMAT: conv-opt: error: cannot write '{{.*}}.jpg': view-op-graph writes .dot, .svg, .png, .pdf

// Constants, and what follows from them alone, get no box. The Relu joins its convolution's.
// Blue is channels last, yellow channels first, and red a transpose.

//      CHECK: digraph module {
//      CHECK: f0n0 [{{.*}}%arg0{{.*}}fillcolor="#d6e8fa"
// CHECK-NEXT: f0n1 [{{.*}}<b>tf.Transpose</b>{{.*}}NHWC to NCHW, &gt;=240 B{{.*}}fillcolor="#c62828"
// CHECK-NEXT: f0n2 [{{.*}}<b>tf.Conv2D</b>{{.*}}>Relu<{{.*}}stem/conv{{.*}}weights 1x1x3x2{{.*}}fillcolor="#fdeab8"
// CHECK-NEXT: f0n3 [{{.*}}tf.Reshape{{.*}}fillcolor="#eeeeee"
// CHECK-NEXT: f0n4 [{{.*}}result 0
// CHECK-NEXT: f0n0 -> f0n1 [label=< ?x4x5x3 >
// CHECK-NEXT: f0n1 -> f0n2 [label=< ?x3x4x5 >
// CHECK-NEXT: f0n2 -> f0n3 [label=< ?x2x4x5 >
// CHECK-NEXT: f0n3 -> f0n4 [label=< ?x4x5x2 >
// CHECK-NEXT: label={{.*}}channels last{{.*}}channels first{{.*}}transpose
// CHECK-NEXT: }
func.func @main(%x: tensor<?x4x5x3xf32>) -> tensor<?x4x5x2xf32> {
  %perm = "tf.Const"() {value = dense<[0, 3, 1, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %sizes = "tf.Const"() {value = dense<[-1, 4, 5, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %ones = "tf.Const"() {value = dense<1.0> : tensor<1x1x3x2xf32>} : () -> tensor<1x1x3x2xf32>
  %w = "tf.Neg"(%ones) : (tensor<1x1x3x2xf32>) -> tensor<1x1x3x2xf32>
  %0 = "tf.Transpose"(%x, %perm) : (tensor<?x4x5x3xf32>, tensor<4xi32>) -> tensor<?x3x4x5xf32>
  %1 = "tf.Conv2D"(%0, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<?x3x4x5xf32>, tensor<1x1x3x2xf32>) -> tensor<?x2x4x5xf32> loc("stem/conv")
  %2 = "tf.Relu"(%1) : (tensor<?x2x4x5xf32>) -> tensor<?x2x4x5xf32>
  %3 = "tf.Reshape"(%2, %sizes) : (tensor<?x2x4x5xf32>, tensor<4xi32>) -> tensor<?x4x5x2xf32>
  return %3 : tensor<?x4x5x2xf32>
}
