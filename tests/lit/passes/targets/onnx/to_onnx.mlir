// RUN: conv-opt %s --to-onnx | filecheck %s

!t = tensor<2xf32>
!x = tensor<1x4x6x3xf32>
!w = tensor<3x3x3x3xf32>
!c = tensor<3xf32>

// The padding and the bias join the layer, and the activation follows it into NCHW.
// CHECK-LABEL: func.func @layer(
// CHECK: "Transpose"{{.*}} -> tensor<1x3x4x6xf32>
// CHECK-NOT: "Pad"
// CHECK: "Conv"{{.*}}pads = [2, 0, 0, 2]{{.*}}tensor<3xf32>) -> tensor<1x3x4x6xf32>
// CHECK-NEXT: "HardSwish"{{.*}} -> tensor<1x3x4x6xf32>
// CHECK-NEXT: "Transpose"
func.func @layer(%x: !x) -> !x {
  %w = "tf.Const"() {value = dense<0.5> : !w} : () -> !w
  %b = "tf.Const"() {value = dense<[1.0, 2.0, 4.0]> : !c} : () -> !c
  %three = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
  %six = "tf.Const"() {value = dense<6.0> : tensor<f32>} : () -> tensor<f32>
  %pads = arith.constant dense<[[0, 0], [2, 0], [0, 2], [0, 0]]> : tensor<4x2xi32>
  %0 = "tf.Pad"(%x, %pads) : (!x, tensor<4x2xi32>) -> tensor<1x6x8x3xf32>
  %1 = "tf.Conv2D"(%0, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<1x6x8x3xf32>, !w) -> !x
  %2 = "tf.BiasAdd"(%1, %b) : (!x, !c) -> !x
  %3 = "tf.AddV2"(%2, %three) : (!x, tensor<f32>) -> !x
  %4 = "tf.Relu6"(%3) : (!x) -> !x
  %5 = "tf.Mul"(%2, %4) : (!x, !x) -> !x
  %6 = "tf.RealDiv"(%5, %six) : (!x, tensor<f32>) -> !x
  return %6 : !x
}

// Both stay in NCHW, between the two transposes of the signature.
// CHECK-LABEL: func.func @resize_and_softmax(
// CHECK: "Transpose"
// CHECK-NOT: "Transpose"
// CHECK: "Softmax", settings = {axis = 1
// CHECK-NOT: "Transpose"
// CHECK: "Resize"{{.*}}"half_pixel"{{.*}} -> tensor<1x3x8x12xf32>
// CHECK-NOT: "Transpose"
// CHECK: "Conv"
func.func @resize_and_softmax(%x: !x, %w: !w) -> tensor<1x8x12x3xf32> {
  %v = "tf.Const"() {value = dense<0.5> : !w} : () -> !w
  %size = arith.constant dense<[8, 12]> : tensor<2xi32>
  %0 = "tf.Conv2D"(%x, %v) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.Softmax"(%0) : (!x) -> !x
  %2 = "tf.ResizeBilinear"(%1, %size) {half_pixel_centers = true} : (!x, tensor<2xi32>) -> tensor<1x8x12x3xf32>
  %3 = "tf.Conv2D"(%2, %v) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x8x12x3xf32>, !w) -> tensor<1x8x12x3xf32>
  return %3 : tensor<1x8x12x3xf32>
}

// The copy goes first, or it would hide the mean.
// CHECK-LABEL: func.func @layer_norm(
// CHECK: "LayerNormalization"
// CHECK-NEXT: return
func.func @layer_norm(%x: !x) -> !x {
  %last = arith.constant dense<-1> : tensor<1xi32>
  %small = "tf.Const"() {value = dense<1.0e-3> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.Mean"(%x, %last) {keep_dims = true} : (!x, tensor<1xi32>) -> tensor<1x4x6x1xf32>
  %copy = "tf.CheckNumerics"(%0) {message = ""} : (tensor<1x4x6x1xf32>) -> tensor<1x4x6x1xf32>
  %1 = "tf.SquaredDifference"(%x, %copy) : (!x, tensor<1x4x6x1xf32>) -> !x
  %2 = "tf.Mean"(%1, %last) {keep_dims = true} : (!x, tensor<1xi32>) -> tensor<1x4x6x1xf32>
  %3 = "tf.AddV2"(%2, %small) : (tensor<1x4x6x1xf32>, tensor<f32>) -> tensor<1x4x6x1xf32>
  %4 = "tf.Rsqrt"(%3) : (tensor<1x4x6x1xf32>) -> tensor<1x4x6x1xf32>
  %5 = "tf.Sub"(%x, %0) : (!x, tensor<1x4x6x1xf32>) -> !x
  %6 = "tf.Mul"(%5, %4) : (!x, tensor<1x4x6x1xf32>) -> !x
  return %6 : !x
}

// The mean of something else is subtracted, so this is none.
// CHECK-LABEL: func.func @no_layer_norm(
// CHECK-NOT: "LayerNormalization"
func.func @no_layer_norm(%x: !x, %y: !x) -> !x {
  %last = arith.constant dense<-1> : tensor<1xi32>
  %small = "tf.Const"() {value = dense<1.0e-3> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.Mean"(%y, %last) {keep_dims = true} : (!x, tensor<1xi32>) -> tensor<1x4x6x1xf32>
  %1 = "tf.Sub"(%x, %0) : (!x, tensor<1x4x6x1xf32>) -> !x
  %squares = "tf.Square"(%1) : (!x) -> !x
  %2 = "tf.Mean"(%squares, %last) {keep_dims = true} : (!x, tensor<1xi32>) -> tensor<1x4x6x1xf32>
  %3 = "tf.AddV2"(%2, %small) : (tensor<1x4x6x1xf32>, tensor<f32>) -> tensor<1x4x6x1xf32>
  %4 = "tf.Rsqrt"(%3) : (tensor<1x4x6x1xf32>) -> tensor<1x4x6x1xf32>
  %5 = "tf.Mul"(%1, %4) : (!x, tensor<1x4x6x1xf32>) -> !x
  return %5 : !x
}

// The fast node only serves where the model has a sigmoid that scales another tensor.
// CHECK-LABEL: func.func @gates(
// CHECK-NEXT: "Sigmoid"
// CHECK-NEXT: "Mul"
// CHECK-NOT: "Sigmoid"
// CHECK: return
func.func @gates(%x: !t, %y: !t) -> (!t, !t, !t) {
  %0 = "tf.Sigmoid"(%x) : (!t) -> !t
  %1 = "tf.Mul"(%x, %0) : (!t, !t) -> !t
  %2 = "tf.Sigmoid"(%y) : (!t) -> !t
  %3 = "tf.SoftplusGrad"(%x, %1) : (!t, !t) -> !t
  return %1, %2, %3 : !t, !t, !t
}

// CHECK-LABEL: func.func @repeated(
// CHECK-NEXT: %0 = "onnx.node"(%arg0) <{kind = "Sqrt"}>
// CHECK-NEXT: %1 = "onnx.node"(%0) <{kind = "Reciprocal"}>
// CHECK-NEXT: return %0, %1
func.func @repeated(%x: !t) -> (!t, !t) {
  %0 = "tf.Sqrt"(%x) : (!t) -> !t
  %1 = "tf.Rsqrt"(%x) : (!t) -> !t
  return %0, %1 : !t, !t
}

// It is a sum in time to take in the reshape.
// CHECK-LABEL: func.func @einsum(
// CHECK: "ReduceSum"{{.*}}keepdims = 1
// CHECK-NEXT: return
func.func @einsum(%x: tensor<3x4x2xf32>) -> tensor<3x1x2xf32> {
  %shape = arith.constant dense<[3, 1, 2]> : tensor<3xi32>
  %0 = "tf.Einsum"(%x) {equation = "abc->ac"} : (tensor<3x4x2xf32>) -> tensor<3x2xf32>
  %1 = "tf.Reshape"(%0, %shape) : (tensor<3x2xf32>, tensor<3xi32>) -> tensor<3x1x2xf32>
  return %1 : tensor<3x1x2xf32>
}

// CHECK-LABEL: func.func @condition(
// CHECK: "Equal"
// CHECK-NEXT: %[[C:.*]] = "onnx.node"{{.*}}"Not"
// CHECK-NEXT: "tf.IfRegion"(%[[C]])
func.func @condition(%c: tensor<i32>, %x: !t, %y: !t) -> !t {
  %0 = "tf.IfRegion"(%c) ({
    %1 = "tf.Exp"(%x) : (!t) -> !t
    "tf.Yield"(%1) : (!t) -> ()
  }, {
    "tf.Yield"(%y) : (!t) -> ()
  }) {is_stateless = true} : (tensor<i32>) -> !t
  return %0 : !t
}

// What a decomposition writes is simplified: here it divides by 1.
// CHECK-LABEL: func.func @decomposed(
// CHECK-NOT: "Div"
// CHECK: return
func.func @decomposed(%x: !t) -> !t {
  %one = "tf.Const"() {value = dense<1.0> : !t} : () -> !t
  %0 = "tf.Xdivy"(%x, %one) : (!t, !t) -> !t
  return %0 : !t
}

// The levels are the same, counted from 0.
// CHECK-LABEL: func.func @rounded(
// CHECK: dense<131> : tensor<ui8>
// CHECK: "QuantizeLinear"{{.*}} -> tensor<2xui8>
// CHECK: "DequantizeLinear"
func.func @rounded(%x: !t) -> !t {
  %0 = "quantization.qcast"(%x) : (!t) -> tensor<2x!quant.uniform<i8:f32, 0.5:3>>
  %1 = "quantization.dcast"(%0) : (tensor<2x!quant.uniform<i8:f32, 0.5:3>>) -> !t
  return %1 : !t
}

// CHECK-LABEL: func.func @halves(
// CHECK: tensor<1024xf16>
// CHECK-NEXT: "Cast"
func.func @halves(%x: tensor<1024xf32>) -> tensor<1024xf32> {
  %first = "tf.Const"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
  %limit = "tf.Const"() {value = dense<1024.0> : tensor<f32>} : () -> tensor<f32>
  %step = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.Range"(%first, %limit, %step) : (tensor<f32>, tensor<f32>, tensor<f32>) -> tensor<1024xf32>
  %1 = "tf.Mul"(%x, %0) : (tensor<1024xf32>, tensor<1024xf32>) -> tensor<1024xf32>
  return %1 : tensor<1024xf32>
}

!rows = tensor<1x2x3x8xf32>

// The barrier goes. The window alone does not tell the height from the channels, but the layer does.
// CHECK-LABEL: func.func @from_stablehlo(
// CHECK-NOT: "Transpose"
// CHECK: "Conv"
// CHECK-NEXT: "MaxPool"
// CHECK-NEXT: return
func.func @from_stablehlo(%x: !rows) -> tensor<1x2x3x4xf32> {
  %w = stablehlo.constant dense<0.5> : tensor<2x2x1x1xf32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %y = stablehlo.optimization_barrier %x : !rows
  %0 = stablehlo.convolution(%y, %w) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (!rows, tensor<2x2x1x1xf32>) -> !rows
  %1 = "stablehlo.reduce_window"(%0, %lowest) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %max = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %max : tensor<f32>
  }) {window_dimensions = array<i64: 1, 1, 1, 2>, window_strides = array<i64: 1, 1, 1, 2>} : (!rows, tensor<f32>) -> tensor<1x2x3x4xf32>
  return %1 : tensor<1x2x3x4xf32>
}
