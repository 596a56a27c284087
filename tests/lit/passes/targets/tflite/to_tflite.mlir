// RUN: conv-opt %s --to-tflite | filecheck %s

!x = tensor<1x4x4x2xf32>

// CHECK-LABEL: @layer
// CHECK: "tfl.conv_2d"(%arg0, {{.*}}"RELU6", padding = "SAME", stride_h = 1
// CHECK-NEXT: return
func.func @layer(%x: !x) -> !x {
  %w = "tf.Const"() {value = dense<0.5> : tensor<3x3x2x2xf32>} : () -> tensor<3x3x2x2xf32>
  %c = "tf.Const"() {value = dense<[2.0, 3.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %0 = "tf.Conv2D"(%x, %w) {explicit_paddings = [0, 0, 1, 1, 1, 1, 0, 0], padding = "EXPLICIT", strides = [1, 1, 1, 1]} : (!x, tensor<3x3x2x2xf32>) -> !x
  %1 = "tf.Mul"(%0, %c) : (!x, tensor<2xf32>) -> !x
  %2 = "tf.AddV2"(%1, %c) : (!x, tensor<2xf32>) -> !x
  %3 = "tf.Relu6"(%2) : (!x) -> !x
  return %3 : !x
}

// CHECK-LABEL: @hard_swish
// CHECK-NEXT: "tfl.hard_swish"(%arg0)
// CHECK-NEXT: return
func.func @hard_swish(%x: !x) -> !x {
  %three = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
  %six = "tf.Const"() {value = dense<6.0> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.AddV2"(%x, %three) : (!x, tensor<f32>) -> !x
  %1 = "tf.Relu6"(%0) : (!x) -> !x
  %2 = "tf.RealDiv"(%1, %six) : (!x, tensor<f32>) -> !x
  %3 = "tf.Mul"(%2, %x) : (!x, !x) -> !x
  return %3 : !x
}

// CHECK-LABEL: @not_quite_hard_swish
// CHECK-NOT: "tfl.hard_swish"
// CHECK: tfl.add{{.*}}"RELU6"
// CHECK-NEXT: tfl.mul
func.func @not_quite_hard_swish(%x: !x) -> !x {
  %three = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.AddV2"(%x, %three) : (!x, tensor<f32>) -> !x
  %1 = "tf.Relu6"(%0) : (!x) -> !x
  %2 = "tf.Mul"(%1, %x) : (!x, !x) -> !x
  return %2 : !x
}

// CHECK-LABEL: @prelu
// CHECK: "tfl.prelu"(%arg0, %0) : (tensor<1x4x4x2xf32>, tensor<1x1x2xf32>)
// CHECK-NEXT: return
func.func @prelu(%x: !x) -> !x {
  %slopes = "tf.Const"() {value = dense<[0.25, 0.5]> : tensor<2xf32>} : () -> tensor<2xf32>
  %0 = "tf.Neg"(%x) : (!x) -> !x
  %1 = "tf.Relu"(%0) : (!x) -> !x
  %2 = "tf.Mul"(%1, %slopes) : (!x, tensor<2xf32>) -> !x
  %3 = "tf.Relu"(%x) : (!x) -> !x
  %4 = "tf.Sub"(%3, %2) : (!x, !x) -> !x
  return %4 : !x
}

// CHECK-LABEL: @flatten
// CHECK-NEXT: dense<[-1, 6]>
// CHECK-NEXT: "tfl.reshape"
// CHECK-NEXT: return
func.func @flatten(%x: tensor<?x2x3xf32>) -> tensor<?x6xf32> {
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %six = "tf.Const"() {value = dense<6> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.Shape"(%x) : (tensor<?x2x3xf32>) -> tensor<3xi32>
  %1 = "tf.GatherV2"(%0, %zero, %zero) : (tensor<3xi32>, tensor<i32>, tensor<i32>) -> tensor<i32>
  %2 = "tf.Pack"(%1, %six) : (tensor<i32>, tensor<i32>) -> tensor<2xi32>
  %3 = "tf.Reshape"(%x, %2) : (tensor<?x2x3xf32>, tensor<2xi32>) -> tensor<?x6xf32>
  return %3 : tensor<?x6xf32>
}

// CHECK-LABEL: @half
// CHECK-NEXT: "tfl.cast"(%arg0) : (tensor<2xf16>) -> tensor<2xf32>
// CHECK-NEXT: "tfl.exp"
// CHECK-NEXT: "tfl.cast"(%1) : (tensor<2xf32>) -> tensor<2xf16>
func.func @half(%x: tensor<2xf16>) -> tensor<2xf16> {
  %0 = "tf.Exp"(%x) : (tensor<2xf16>) -> tensor<2xf16>
  return %0 : tensor<2xf16>
}

// CHECK-LABEL: @three_ways
// CHECK: "tfl.if"
// CHECK-NEXT: "tfl.neg"
// CHECK: "tfl.if"
// CHECK-NEXT: "tfl.exp"
// CHECK: "tfl.yield"(%arg1)
func.func @three_ways(%i: tensor<i32>, %x: !x) -> !x {
  %0 = "tf.CaseRegion"(%i) ({
    %1 = "tf.Neg"(%x) : (!x) -> !x
    "tf.Yield"(%1) : (!x) -> ()
  }, {
    %1 = "tf.Exp"(%x) : (!x) -> !x
    "tf.Yield"(%1) : (!x) -> ()
  }, {
    "tf.Yield"(%x) : (!x) -> ()
  }) : (tensor<i32>) -> !x
  return %0 : !x
}

// CHECK-LABEL: @dense_on_pixels
// CHECK: "tfl.fully_connected"(%arg0, {{.*}}"RELU", keep_num_dims = true
// CHECK-NEXT: "tfl.mean"{{.*}}keep_dims = true
// CHECK-NEXT: return
func.func @dense_on_pixels(%x: !x) -> tensor<1x1x1x2xf32> {
  %rows = "tf.Const"() {value = dense<[16, 2]> : tensor<2xi32>} : () -> tensor<2xi32>
  %image = "tf.Const"() {value = dense<[1, 4, 4, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %pixel = "tf.Const"() {value = dense<[1, 1, 1, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %axes = "tf.Const"() {value = dense<[1, 2]> : tensor<2xi32>} : () -> tensor<2xi32>
  %w = "tf.Const"() {value = dense<0.5> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %b = "tf.Const"() {value = dense<[2.0, 3.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %0 = "tf.Reshape"(%x, %rows) : (!x, tensor<2xi32>) -> tensor<16x2xf32>
  %1 = "tf.MatMul"(%0, %w) : (tensor<16x2xf32>, tensor<2x2xf32>) -> tensor<16x2xf32>
  %2 = "tf.Reshape"(%1, %image) : (tensor<16x2xf32>, tensor<4xi32>) -> !x
  %3 = "tf.BiasAdd"(%2, %b) : (!x, tensor<2xf32>) -> !x
  %4 = "tf.Relu"(%3) : (!x) -> !x
  %5 = "tf.Mean"(%4, %axes) : (!x, tensor<2xi32>) -> tensor<1x2xf32>
  %6 = "tf.Reshape"(%5, %pixel) : (tensor<1x2xf32>, tensor<4xi32>) -> tensor<1x1x1x2xf32>
  return %6 : tensor<1x1x1x2xf32>
}

// XNNPACK's rsqrt gives NaN for 0.
// CHECK-LABEL: func.func @roots(
// CHECK: %[[ROOT:.*]] = "tfl.sqrt"(%arg0)
// CHECK-NEXT: tfl.div{{.*}}%[[ROOT]]
// CHECK-NEXT: %[[SUM:.*]] = {{.*}}tfl.add
// CHECK-NEXT: "tfl.rsqrt"(%[[SUM]])
func.func @roots(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %epsilon = arith.constant dense<1.0e-5> : tensor<f32>
  %0 = "tf.Rsqrt"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = "tf.AddV2"(%x, %epsilon) : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  %2 = "tf.Rsqrt"(%1) : (tensor<4xf32>) -> tensor<4xf32>
  return %0, %2 : tensor<4xf32>, tensor<4xf32>
}
