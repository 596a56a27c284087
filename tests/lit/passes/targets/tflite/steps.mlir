// RUN: conv-opt %s --to-tflite | filecheck %s

!t = tensor<2xf32>
!x = tensor<1x4x4x2xf32>
!w = tensor<1x1x2x2xf32>
!first = tensor<1x2x4x4xf32>
!q = !quant.uniform<i8:f32, 0.5>

// LiteRT checks no numbers.
// CHECK-LABEL: func.func @copies(
// CHECK-NEXT: return %arg0
func.func @copies(%x: !t) -> !t {
  %0 = "tf.CheckNumerics"(%x) {message = ""} : (!t) -> !t
  return %0 : !t
}

// It is computed once.
// CHECK-LABEL: func.func @repeated(
// CHECK-NEXT: %0 = "tfl.exp"
// CHECK-NEXT: return %0, %0
func.func @repeated(%x: !t) -> (!t, !t) {
  %0 = "tf.Exp"(%x) : (!t) -> !t
  %1 = "tf.Exp"(%x) : (!t) -> !t
  return %0, %1 : !t, !t
}

// The activation is switched with its layer.
// CHECK-LABEL: func.func @channels_first(
// CHECK: "tfl.conv_2d"{{.*}}"RELU"{{.*}} -> tensor<1x4x4x2xf32>
func.func @channels_first(%x: !first, %w: !w) -> !first {
  %0 = "tf.Conv2D"(%x, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1]} : (!first, !w) -> !first
  %1 = "tf.Relu"(%0) : (!first) -> !first
  return %1 : !first
}

// It is a sum in time to take in the reshape.
// CHECK-LABEL: func.func @einsum(
// CHECK: "tfl.sum"{{.*}}keep_dims = true
// CHECK-NEXT: return
func.func @einsum(%x: tensor<3x4x2xf32>) -> tensor<3x1x2xf32> {
  %shape = arith.constant dense<[3, 1, 2]> : tensor<3xi32>
  %0 = "tf.Einsum"(%x) {equation = "abc->ac"} : (tensor<3x4x2xf32>) -> tensor<3x2xf32>
  %1 = "tf.Reshape"(%0, %shape) : (tensor<3x2xf32>, tensor<3xi32>) -> tensor<3x1x2xf32>
  return %1 : tensor<3x1x2xf32>
}

// LiteRT branches on a boolean.
// CHECK-LABEL: func.func @condition(
// CHECK: %[[C:.*]] = "tfl.not_equal"(%arg0,
// CHECK-NEXT: "tfl.if"(%[[C]])
func.func @condition(%c: tensor<i32>, %x: !t, %y: !t) -> !t {
  %0 = "tf.IfRegion"(%c) ({
    %1 = "tf.Exp"(%x) : (!t) -> !t
    "tf.Yield"(%1) : (!t) -> ()
  }, {
    "tf.Yield"(%y) : (!t) -> ()
  }) {is_stateless = true} : (tensor<i32>) -> !t
  return %0 : !t
}

// QUANTIZE knows no narrow range, so it is clipped to.
// CHECK-LABEL: func.func @four_bits(
// CHECK: dense<-8> : tensor<i8>
// CHECK: "tfl.maximum"
// CHECK: dense<7> : tensor<i8>
// CHECK: "tfl.minimum"
func.func @four_bits(%x: !t) -> !t {
  %0 = "quantization.qcast"(%x) : (!t) -> tensor<2x!quant.uniform<i8<-8:7>:f32, 0.5>>
  %1 = "quantization.dcast"(%0) : (tensor<2x!quant.uniform<i8<-8:7>:f32, 0.5>>) -> !t
  return %1 : !t
}

// The cast sinks below an op that only moves elements.
// CHECK-LABEL: func.func @moved_in_int8(
// CHECK: "tfl.transpose"(%arg0,
// CHECK-NEXT: "tfl.dequantize"
func.func @moved_in_int8(%x: tensor<2x3x!q>) -> tensor<3x2xf32> {
  %order = arith.constant dense<[1, 0]> : tensor<2xi32>
  %0 = "quantization.dcast"(%x) : (tensor<2x3x!q>) -> tensor<2x3xf32>
  %1 = "tf.Transpose"(%0, %order) : (tensor<2x3xf32>, tensor<2xi32>) -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}

// The casts and the op between them are one kernel.
// CHECK-LABEL: func.func @added_in_int8(
// CHECK-NEXT: %0 = tfl.add %arg0, %arg0
// CHECK-NEXT: return %0
func.func @added_in_int8(%x: tensor<2x!q>) -> tensor<2x!q> {
  %0 = "quantization.dcast"(%x) : (tensor<2x!q>) -> !t
  %1 = "tf.AddV2"(%0, %0) : (!t, !t) -> !t
  %2 = "quantization.qcast"(%1) : (!t) -> tensor<2x!q>
  return %2 : tensor<2x!q>
}

// The activation goes before the shuffle, into the layer.
// CHECK-LABEL: func.func @phases(
// CHECK: "tfl.conv_2d"{{.*}}"RELU"
// CHECK-NEXT: "tfl.depth_to_space"
// CHECK-NEXT: return
func.func @phases(%x: tensor<1x4x4x2x!q>, %w: tensor<1x1x2x4xf32>) -> tensor<1x8x8x1xf32> {
  %0 = "quantization.dcast"(%x) : (tensor<1x4x4x2x!q>) -> !x
  %1 = "tf.Conv2D"(%0, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, tensor<1x1x2x4xf32>) -> tensor<1x4x4x4xf32>
  %2 = "tf.DepthToSpace"(%1) {block_size = 2 : i64} : (tensor<1x4x4x4xf32>) -> tensor<1x8x8x1xf32>
  %3 = "tf.Relu"(%2) : (tensor<1x8x8x1xf32>) -> tensor<1x8x8x1xf32>
  return %3 : tensor<1x8x8x1xf32>
}

// What a decomposition writes is simplified: here it divides by 1.
// CHECK-LABEL: func.func @decomposed(
// CHECK-NOT: tfl.div
// CHECK: return
func.func @decomposed(%x: !t) -> !t {
  %one = "tf.Const"() {value = dense<1.0> : !t} : () -> !t
  %0 = "tf.Xdivy"(%x, %one) : (!t, !t) -> !t
  return %0 : !t
}

!row = tensor<1x2x!quant.uniform<i8:f32, 0.5>>
!shift = tensor<2x!quant.uniform<i8:f32, 0.5>>

// The bias of an int8 layer is i32, so this sum cannot become one.
// CHECK-LABEL: func.func @sum_in_int8(
// CHECK: tfl.fully_connected
// CHECK-NEXT: tfl.add
func.func @sum_in_int8(%x: !row, %w: tensor<2x2x!quant.uniform<i8:f32, 0.25>>, %b: !shift) -> !row {
  %none = "tfl.no_value"() {value} : () -> none
  %0 = "tfl.fully_connected"(%x, %w, %none) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (!row, tensor<2x2x!quant.uniform<i8:f32, 0.25>>, none) -> !row
  %1 = "tfl.add"(%0, %b) {fused_activation_function = "NONE"} : (!row, !shift) -> !row
  return %1 : !row
}
