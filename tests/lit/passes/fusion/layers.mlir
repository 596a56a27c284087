// RUN: conv-opt %s --lift-convs -inline | filecheck %s --check-prefixes=CHECK,TF,FLOAT
// RUN: conv-opt %s --quantize=mode=dynamic | filecheck %s --check-prefixes=CHECK,TF,INT8
// RUN: conv-opt %s --to-tflite | filecheck %s --check-prefixes=CHECK,TFL,FLOAT
// RUN: conv-opt %s --to-onnx | filecheck %s --check-prefixes=CHECK,ONNX,FLOAT
// RUN: conv-opt %s --to-iree | filecheck %s --check-prefixes=CHECK,HLO,FLOAT
// RUN: conv-opt %s --to-linalg | filecheck %s --check-prefixes=CHECK,LINALG

// The jobs that simplify layers all do so in the same ways.

!x = tensor<1x6x6x2xf32>
!w = tensor<3x3x2x2xf32>
!c = tensor<2xf32>

// The shuffles become a dilation.
// CHECK-LABEL: func.func @dilated(
// TF: "tf.Conv2D"{{.*}}dilations = [1, 2, 2, 1]
// TFL: "tfl.conv_2d"(%arg0, {{.*}}dilation_h_factor = 2
// ONNX: "Conv"{{.*}}dilations = [2, 2]
// HLO: stablehlo.convolution{{.*}}rhs_dilate = [2, 2]
// LINALG: linalg.conv_2d_nhwc_hwcf {dilations = dense<2>
func.func @dilated(%x: !x) -> !x {
  %w = "tf.Const"() {value = dense<0.5> : !w} : () -> !w
  %block = arith.constant dense<2> : tensor<2xi32>
  %two = arith.constant dense<2> : tensor<2x2xi32>
  %none = arith.constant dense<0> : tensor<2x2xi32>
  %0 = "tf.SpaceToBatchND"(%x, %block, %two) : (!x, tensor<2xi32>, tensor<2x2xi32>) -> tensor<4x5x5x2xf32>
  %1 = "tf.Conv2D"(%0, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<4x5x5x2xf32>, !w) -> tensor<4x3x3x2xf32>
  %2 = "tf.BatchToSpaceND"(%1, %block, %none) : (tensor<4x3x3x2xf32>, tensor<2xi32>, tensor<2x2xi32>) -> !x
  return %2 : !x
}

// The weights become 1.5, which is 127 steps of 0.0118.
// CHECK-LABEL: func.func @scaled_before(
// FLOAT: dense<1.500000e+00>
// INT8: {0.0118
// LINALG: arith.constant 1.500000e+00
func.func @scaled_before(%x: !x) -> !x {
  %w = "tf.Const"() {value = dense<0.5> : !w} : () -> !w
  %s = "tf.Const"() {value = dense<3.0> : !c} : () -> !c
  %0 = "tf.Mul"(%x, %s) : (!x, !c) -> !x
  %1 = "tf.Conv2D"(%0, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  return %1 : !x
}

// The weights become 2.5, which is 127 steps of 0.0196.
// CHECK-LABEL: func.func @scaled_after(
// FLOAT: dense<2.500000e+00>
// INT8: {0.0196
// LINALG: arith.constant 2.500000e+00
func.func @scaled_after(%x: !x) -> !x {
  %w = "tf.Const"() {value = dense<0.5> : !w} : () -> !w
  %s = "tf.Const"() {value = dense<5.0> : !c} : () -> !c
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.Mul"(%0, %s) : (!x, !c) -> !x
  return %1 : !x
}

// The activation joins its layer.
// CHECK-LABEL: func.func @reshaped(
// TF: "tf.Relu"{{.*}} -> tensor<1x6x6x2xf32>
// TFL: "tfl.conv_2d"{{.*}}"RELU"
// ONNX: "Relu"{{.*}} -> tensor<1x2x6x6xf32>
// HLO: stablehlo.maximum {{.*}} : tensor<1x6x6x2xf32>
// LINALG: arith.maximumf
// LINALG: tensor.collapse_shape
func.func @reshaped(%x: !x) -> tensor<1x36x2xf32> {
  %w = "tf.Const"() {value = dense<0.5> : !w} : () -> !w
  %rows = arith.constant dense<[1, 36, 2]> : tensor<3xi32>
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.Reshape"(%0, %rows) : (!x, tensor<3xi32>) -> tensor<1x36x2xf32>
  %2 = "tf.Relu"(%1) : (tensor<1x36x2xf32>) -> tensor<1x36x2xf32>
  return %2 : tensor<1x36x2xf32>
}

// Then the two reshapes meet.
// CHECK-LABEL: func.func @reshaped_twice(
// CHECK-NOT: tensor<1x36x2xf32>
// CHECK: return
func.func @reshaped_twice(%x: !x) -> tensor<72xf32> {
  %w = "tf.Const"() {value = dense<0.5> : !w} : () -> !w
  %rows = arith.constant dense<[1, 36, 2]> : tensor<3xi32>
  %flat = arith.constant dense<72> : tensor<1xi32>
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.Reshape"(%0, %rows) : (!x, tensor<3xi32>) -> tensor<1x36x2xf32>
  %2 = "tf.Relu"(%1) : (tensor<1x36x2xf32>) -> tensor<1x36x2xf32>
  %3 = "tf.Reshape"(%2, %flat) : (tensor<1x36x2xf32>, tensor<1xi32>) -> tensor<72xf32>
  return %3 : tensor<72xf32>
}

// (x - 4) * 4 / 8 + 4 is one product and one sum.
// CHECK-LABEL: func.func @lone_batch_norm(
// INT8: "tf.Mul"(%arg0,
// INT8-NOT: FusedBatchNorm
// TFL: tfl.mul(%arg0,
// TFL-NEXT: tfl.add
// TFL-NEXT: return
// ONNX-NOT: "Sub"
// ONNX: "Mul"
// ONNX-NOT: "Sub"
// ONNX: return
func.func @lone_batch_norm(%x: !x) -> !x {
  %c = "tf.Const"() {value = dense<4.0> : !c} : () -> !c
  %0:6 = "tf.FusedBatchNormV3"(%x, %c, %c, %c, %c) {epsilon = 60.0 : f32, is_training = false} : (!x, !c, !c, !c, !c) -> (!x, !c, !c, !c, !c, tensor<*xf32>)
  return %0#0 : !x
}
