// RUN: conv-opt %s -quant-convert-fake-quant-to-qdq -quant-prepare-quantize='post-training-quantize enable-per-channel-quantization' -o %t
// RUN: filecheck %s --check-prefix TYPES < %t
// RUN: conv-opt %t -quant-quantize=target-opset=XLA -verify-each=false | filecheck %s

// TYPES-LABEL: @pooled_layer
// TYPES: qcast"(%cst{{.*}}) {volatile} {{.*}}<1x1x1x2x!quant.uniform<i8<-127:127>:f32:3, {1.000000e+00,2.000000e+00}>>
// TYPES: qcast"(%cst{{.*}}) {volatile} {{.*}}<2x!quant.uniform<i32:f32:0, {5.000000e-01,1.000000e+00}>>
// TYPES: qcast"(%arg0) {volatile} {{.*}}<i8:f32, 5.000000e-01:-126>>
// TYPES: "tf.MaxPool"
// TYPES-NEXT: qcast{{.*}}<i8:f32, 2.000000e+00:-128>>
// CHECK-LABEL: sym_name = "pooled_layer"
// CHECK: %[[Y:.*]] = "tf.PartitionedCall"{{.*}} -> tensor<1x2x2x2x!quant.uniform<i8:f32, 2.000000e+00:-128>>
// CHECK-NEXT: %[[STORED:.*]] = "quantization.scast"(%[[Y]])
// CHECK-NEXT: "tf.MaxPool"(%[[STORED]]){{.*}} -> tensor<1x1x1x2xi8>
// CHECK-NEXT: "quantization.scast"
// CHECK-NEXT: "quantization.dcast"
// CHECK-NEXT: "func.return"
func.func @pooled_layer(%x: tensor<1x2x2x1xf32>) -> tensor<1x1x1x2xf32> {
  %w = "tf.Const"() {value = dense<[[[[127.0, -254.0]]]]> : tensor<1x1x1x2xf32>} : () -> tensor<1x1x1x2xf32>
  %b = "tf.Const"() {value = dense<[1.0, 2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %0 = "quantization.stats"(%x) {layerStats = dense<[-1.0, 126.5]> : tensor<2xf32>} : (tensor<1x2x2x1xf32>) -> tensor<1x2x2x1xf32>
  %1 = "tf.PartitionedCall"(%0, %w, %b) {f = @composite_conv2d_with_bias_fn_1, _tfl_quant_trait = "fully_quantizable"} : (tensor<1x2x2x1xf32>, tensor<1x1x1x2xf32>, tensor<2xf32>) -> tensor<1x2x2x2xf32>
  %2 = "quantization.stats"(%1) {layerStats = dense<[3.0, 510.0]> : tensor<2xf32>} : (tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32>
  %3 = "tf.MaxPool"(%2) {ksize = [1, 2, 2, 1], strides = [1, 2, 2, 1], padding = "VALID"} : (tensor<1x2x2x2xf32>) -> tensor<1x1x1x2xf32>
  %4 = "quantization.stats"(%3) {layerStats = dense<[100.0, 400.0]> : tensor<2xf32>} : (tensor<1x1x1x2xf32>) -> tensor<1x1x1x2xf32>
  return %4 : tensor<1x1x1x2xf32>
}

// Each concatenation rounds its parts to its own type, straight from the floats.
// TYPES-LABEL: @shared_part
// TYPES-DAG: qcast"(%arg0) {volatile} {{.*}}<i8:f32, 2.000000e+00:-128>>
// TYPES-DAG: qcast"(%arg0) {volatile} {{.*}}<i8:f32, 4.000000e+00:-128>>
// TYPES: return
// Away from any layer, the XLA op set leaves them in float.
// CHECK-LABEL: sym_name = "shared_part"
// CHECK-NOT: quantization.
// CHECK: "func.return"
func.func @shared_part(%x: tensor<2xf32>, %y: tensor<2xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %0 = "quantization.stats"(%x) {layerStats = dense<[0.0, 1.0]> : tensor<2xf32>} : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.ConcatV2"(%0, %y, %axis) : (tensor<2xf32>, tensor<2xf32>, tensor<i32>) -> tensor<4xf32>
  %2 = "quantization.stats"(%1) {layerStats = dense<[0.0, 510.0]> : tensor<2xf32>} : (tensor<4xf32>) -> tensor<4xf32>
  %3 = "tf.ConcatV2"(%y, %0, %axis) : (tensor<2xf32>, tensor<2xf32>, tensor<i32>) -> tensor<4xf32>
  %4 = "quantization.stats"(%3) {layerStats = dense<[0.0, 1020.0]> : tensor<2xf32>} : (tensor<4xf32>) -> tensor<4xf32>
  return %2, %4 : tensor<4xf32>, tensor<4xf32>
}

// A trained range clips, so it stays. It says nothing of what is averaged.
// TYPES-LABEL: @trained
// TYPES-NEXT: "tf.AvgPool"(%arg0)
// TYPES-NEXT: "quantization.qcast"(%0) : {{.*}}<i8<-127:127>:f32, 5.000000e-01:-125>>
// TYPES-NEXT: "quantization.dcast"
// TYPES-NEXT: "tf.FakeQuantWithMinMaxArgs"{{.*}}num_bits = 4
// CHECK-LABEL: sym_name = "trained"
// CHECK: "quantization.qcast"
// CHECK-NEXT: "quantization.dcast"
func.func @trained(%x: tensor<1x2x2x1xf32>) -> tensor<1x1x1x1xf32> {
  %0 = "tf.AvgPool"(%x) {ksize = [1, 2, 2, 1], strides = [1, 2, 2, 1], padding = "VALID"} : (tensor<1x2x2x1xf32>) -> tensor<1x1x1x1xf32>
  %1 = "tf.FakeQuantWithMinMaxArgs"(%0) {min = -1.0 : f32, max = 126.0 : f32, narrow_range = true} : (tensor<1x1x1x1xf32>) -> tensor<1x1x1x1xf32>
  %2 = "tf.FakeQuantWithMinMaxArgs"(%1) {num_bits = 4} : (tensor<1x1x1x1xf32>) -> tensor<1x1x1x1xf32>
  return %2 : tensor<1x1x1x1xf32>
}

func.func private @composite_conv2d_with_bias_fn_1(tensor<1x2x2x1xf32>, tensor<1x1x1x2xf32>, tensor<2xf32>) -> tensor<1x2x2x2xf32>
