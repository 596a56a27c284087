// RUN: conv-opt %s --lift-convs -inline | filecheck %s
// RUN: conv-opt %s --lift-convs --report=json -o /dev/null 2>&1 | filecheck %s --check-prefix=WHY

!x = tensor<2x2x2x2xf32>
!w = tensor<1x1x2x2xf32>
!b = tensor<2xf32>
!m = tensor<2x2xf32>

// CHECK-LABEL: func.func @shared_filter(
// CHECK-DAG: %[[OLD:.*]] = "tf.Const"() <{value = dense<{{\[+}}1.000000e+00, 2.000000e+00], [3.000000e+00, 4.000000e+00]
// CHECK-DAG: %[[NEW:.*]] = "tf.Const"() <{value = dense<{{\[+}}-1.000000e+01, -2.000000e+02], [-3.000000e+01, -4.000000e+02]
// CHECK-DAG: %[[BIAS:.*]] = "tf.Const"() <{value = dense<[1.000000e+01, 1.000000e+02]>
// CHECK: %0 = "tf.Conv2D"(%arg0, %[[NEW]])
// CHECK-NEXT: %1 = "tf.BiasAdd"(%0, %[[BIAS]]) <{data_format = "NCHW"}> {device = "/gpu:0"}
// CHECK-NEXT: "tf.Conv2D"(%1, %[[OLD]])
// CHECK-NEXT: return
func.func @shared_filter(%x: !x) -> !x {
  %w = "tf.Const"() {value = dense<[[[[1.0, 2.0], [3.0, 4.0]]]]> : !w} : () -> !w
  %one = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %s = "tf.Const"() {value = dense<[[[10.0]], [[100.0]]]> : tensor<2x1x1xf32>} : () -> tensor<2x1x1xf32>
  %0 = "tf.Conv2D"(%x, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.Sub"(%one, %0) : (tensor<f32>, !x) -> !x
  %2 = "tf.Mul"(%1, %s) {device = "/gpu:0"} : (!x, tensor<2x1x1xf32>) -> !x
  %3 = "tf.Conv2D"(%2, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  return %3 : !x
}

// What needs no new weights still folds.
// CHECK-LABEL: func.func @elided_weights(
// CHECK: "tf.MatMul"
// CHECK-NEXT: "tf.BiasAdd"
// CHECK-NEXT: "tf.Mul"
// WHY-DAG: "not folded: the layer's weights are not a constant with known values"
func.func @elided_weights(%x: !m) -> !m {
  %w = "tf.Const"() {value = dense_resource<__elided__> : !m} : () -> !m
  %s = "tf.Const"() {value = dense<[2.0, 3.0]> : !b} : () -> !b
  %0 = "tf.MatMul"(%x, %w) : (!m, !m) -> !m
  %1 = "tf.Sub"(%0, %s) : (!m, !b) -> !m
  %2 = "tf.Mul"(%1, %s) : (!m, !b) -> !m
  return %2 : !m
}

// CHECK-LABEL: func.func @huge_splats(
// CHECK: dense<6.000000e+00> : tensor<100000000x2xf32>
// CHECK: "tf.MatMul"
// CHECK-NEXT: "tf.MatMul"
// CHECK-NEXT: "tf.Mul"
// WHY-DAG: "not folded: the layer's weights are a splat too large to expand"
!wide = tensor<2x100000000xf32>
!tall = tensor<100000000x2xf32>
func.func @huge_splats(%x: !wide) -> (!m, !m) {
  %w = "tf.Const"() {value = dense<2.0> : !tall} : () -> !tall
  %same = "tf.Const"() {value = dense<3.0> : !b} : () -> !b
  %each = "tf.Const"() {value = dense<[2.0, 3.0]> : !b} : () -> !b
  %0 = "tf.MatMul"(%x, %w) : (!wide, !tall) -> !m
  %1 = "tf.Mul"(%0, %same) : (!m, !b) -> !m
  %2 = "tf.MatMul"(%x, %w) : (!wide, !tall) -> !m
  %3 = "tf.Mul"(%2, %each) : (!m, !b) -> !m
  return %1, %3 : !m, !m
}

// CHECK-LABEL: func.func @fused_but_not_for_inference(
// CHECK-COUNT-4: "tf.FusedBatchNorm"
// WHY-DAG: "not folded: it is in training mode"
// WHY-DAG: "not folded: its mean, variance or reserve space is used"
// WHY-DAG: "not folded: it works along another axis than the channels"
// WHY-DAG: "not folded: it does not follow a convolution or matrix product"
func.func @fused_but_not_for_inference(%x: !x) -> (!x, !b) {
  %w = "tf.Const"() {value = dense<2.0> : !w} : () -> !w
  %v = "tf.Const"() {value = dense<[2.0, 3.0]> : !b} : () -> !b
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1:5 = "tf.FusedBatchNorm"(%0, %v, %v, %v, %v) : (!x, !b, !b, !b, !b) -> (!x, !b, !b, !b, !b)
  %2 = "tf.Conv2D"(%1#0, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %3:5 = "tf.FusedBatchNorm"(%2, %v, %v, %v, %v) {is_training = false} : (!x, !b, !b, !b, !b) -> (!x, !b, !b, !b, !b)
  %4 = "tf.Conv2D"(%3#0, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %5:5 = "tf.FusedBatchNorm"(%4, %v, %v, %v, %v) {data_format = "NCHW", is_training = false} : (!x, !b, !b, !b, !b) -> (!x, !b, !b, !b, !b)
  %6:5 = "tf.FusedBatchNorm"(%5#0, %v, %v, %v, %v) {is_training = false} : (!x, !b, !b, !b, !b) -> (!x, !b, !b, !b, !b)
  return %6#0, %3#1 : !x, !b
}

// CHECK-LABEL: func.func @constants_that_broadcast(
// CHECK-COUNT-4: "tf.Mul"
// WHY-DAG: "not folded: its constant raises the rank"
// WHY-DAG: "not folded: its constant is for another number of channels"
// WHY-DAG: "not folded: its constant runs along another axis than the channels"
// WHY-DAG: "not folded: it divides by the layer's result"
// WHY-DAG: "not folded: its input is shared"
!one = tensor<?x1xf32>
func.func @constants_that_broadcast(%x: tensor<?x2xf32>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, !one, !one, !one) {
  %w = "tf.Const"() {value = dense<2.0> : tensor<2x1xf32>} : () -> tensor<2x1xf32>
  %deep = "tf.Const"() {value = dense<2.0> : tensor<1x1x1xf32>} : () -> tensor<1x1x1xf32>
  %row = "tf.Const"() {value = dense<2.0> : !b} : () -> !b
  %s = "tf.Const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.MatMul"(%x, %w) : (tensor<?x2xf32>, tensor<2x1xf32>) -> !one
  %1 = "tf.Mul"(%0, %deep) : (!one, tensor<1x1x1xf32>) -> tensor<*xf32>
  %2 = "tf.MatMul"(%x, %w) : (tensor<?x2xf32>, tensor<2x1xf32>) -> !one
  %3 = "tf.Mul"(%2, %row) : (!one, !b) -> tensor<*xf32>
  %4 = "tf.MatMul"(%x, %w) : (tensor<?x2xf32>, tensor<2x1xf32>) -> !one
  %5 = "tf.Mul"(%4, %w) : (!one, tensor<2x1xf32>) -> tensor<*xf32>
  %6 = "tf.MatMul"(%x, %w) : (tensor<?x2xf32>, tensor<2x1xf32>) -> !one
  %7 = "tf.RealDiv"(%s, %6) : (tensor<f32>, !one) -> !one
  %8 = "tf.MatMul"(%x, %w) : (tensor<?x2xf32>, tensor<2x1xf32>) -> !one
  %9 = "tf.Mul"(%8, %s) : (!one, tensor<f32>) -> !one
  return %1, %3, %5, %7, %8, %9 : tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, !one, !one, !one
}

// CHECK-LABEL: func.func @integers(
// CHECK: "tf.Mul"
// WHY-DAG: "not folded: its elements are not floating-point numbers"
!i = tensor<2x2xi32>
func.func @integers(%x: !i) -> !i {
  %w = "tf.Const"() {value = dense<2> : !i} : () -> !i
  %s = "tf.Const"() {value = dense<3> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.MatMul"(%x, %w) : (!i, !i) -> !i
  %1 = "tf.Mul"(%0, %s) : (!i, tensor<i32>) -> !i
  return %1 : !i
}

// The steps of quantized weights grow with them, so each rounds to the same integer as before.
// CHECK-LABEL: func.func @quantized(
// CHECK: "quantization.qcast"{{.*}} -> tensor<2x2x!quant.uniform<i8<-127:127>:f32:1, {5.000000e-01,7.500000e-01}>>
// CHECK: "tf.MatMul"
// CHECK-NOT: "tf.Mul"
// CHECK: "tf.MatMul"
// CHECK-NEXT: "tf.Mul"
// CHECK: "tf.MatMul"
// CHECK-NEXT: "tf.Mul"
// WHY-DAG: "not folded: the layer's weights are not quantized symmetrically"
// WHY-DAG: "not folded: the weights' quantized range cannot take this scale"
!narrow = tensor<2x2x!quant.uniform<i8<-127:127>:f32, 0.25>>
!offset = tensor<2x2x!quant.uniform<i8:f32, 0.25:-3>>
!full = tensor<2x2x!quant.uniform<i8:f32, 0.25>>
func.func @quantized(%x: !m) -> !m {
  %w = "tf.Const"() {value = dense<[[1.0, 2.0], [3.0, 4.0]]> : !m} : () -> !m
  %s = "tf.Const"() {value = dense<[2.0, -3.0]> : !b} : () -> !b
  %q0 = "quantization.qcast"(%w) : (!m) -> !narrow
  %w0 = "quantization.dcast"(%q0) : (!narrow) -> !m
  %0 = "tf.MatMul"(%x, %w0) : (!m, !m) -> !m
  %1 = "tf.Mul"(%0, %s) : (!m, !b) -> !m
  %q1 = "quantization.qcast"(%w) : (!m) -> !offset
  %w1 = "quantization.dcast"(%q1) : (!offset) -> !m
  %2 = "tf.MatMul"(%1, %w1) : (!m, !m) -> !m
  %3 = "tf.Mul"(%2, %s) : (!m, !b) -> !m
  %q2 = "quantization.qcast"(%w) : (!m) -> !full
  %w2 = "quantization.dcast"(%q2) : (!full) -> !m
  %4 = "tf.MatMul"(%3, %w2) : (!m, !m) -> !m
  %5 = "tf.Mul"(%4, %s) : (!m, !b) -> !m
  return %5 : !m
}
