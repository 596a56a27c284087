// RUN: conv-opt %s --to-tflite | filecheck %s

!x = tensor<3x4xf32>
!sums = tensor<3x1xf32>
!in = tensor<3x4x!quant.uniform<i8:f32, 0.5:-128>>
!out = tensor<3x4x!quant.uniform<i8:f32, 0.0078125>>

// CHECK-LABEL: @unit_length(
// CHECK-NEXT: "tfl.l2_normalization"(%arg0)
// CHECK-NEXT: return
func.func @unit_length(%q: !in) -> !out {
  %axis = "tf.Const"() {value = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
  %tiny = "tf.Const"() {value = dense<1.0e-5> : tensor<f32>} : () -> tensor<f32>
  %x = "quantization.dcast"(%q) : (!in) -> !x
  %0 = "tf.Mul"(%x, %x) : (!x, !x) -> !x
  %1 = "tf.Sum"(%0, %axis) {keep_dims = true} : (!x, tensor<1xi32>) -> !sums
  %2 = "tf.AddV2"(%1, %tiny) : (!sums, tensor<f32>) -> !sums
  %3 = "tf.Rsqrt"(%2) : (!sums) -> !sums
  %4 = "tf.Mul"(%x, %3) : (!x, !sums) -> !x
  %5 = "quantization.qcast"(%4) : (!x) -> !out
  return %5 : !out
}

// CHECK-LABEL: @table(
// CHECK: "tfl.cast"(%arg0)
// CHECK: "tfl.gather"{{.*}}tensor<256x!quant.uniform
func.func @table(%q: !in) -> !out attributes {conv_opt.integers_only} {
  %x = "quantization.dcast"(%q) : (!in) -> !x
  %0 = "tf.Sin"(%x) : (!x) -> !x
  %1 = "quantization.qcast"(%0) : (!x) -> !out
  return %1 : !out
}

// Where floats are allowed, XNNPACK takes them, and no table.
// CHECK-LABEL: @no_table(
// CHECK: "tfl.sin"
func.func @no_table(%q: !in) -> !out {
  %x = "quantization.dcast"(%q) : (!in) -> !x
  %0 = "tf.Sin"(%x) : (!x) -> !x
  %1 = "quantization.qcast"(%0) : (!x) -> !out
  return %1 : !out
}

// CHECK-LABEL: @padded_with_the_lowest_level(
// CHECK: "tfl.pad"(%arg0
func.func @padded_with_the_lowest_level(%q: !in) -> tensor<3x6x!quant.uniform<i8:f32, 0.5:-128>> {
  %amounts = "tf.Const"() {value = dense<[[0, 0], [1, 1]]> : tensor<2x2xi32>} : () -> tensor<2x2xi32>
  %low = "tf.Const"() {value = dense<-1.0e9> : tensor<f32>} : () -> tensor<f32>
  %x = "quantization.dcast"(%q) : (!in) -> !x
  %0 = "tf.PadV2"(%x, %amounts, %low) : (!x, tensor<2x2xi32>, tensor<f32>) -> tensor<3x6xf32>
  %1 = "quantization.qcast"(%0) : (tensor<3x6xf32>) -> tensor<3x6x!quant.uniform<i8:f32, 0.5:-128>>
  return %1 : tensor<3x6x!quant.uniform<i8:f32, 0.5:-128>>
}

// CHECK-LABEL: @gathered_in_order(
// CHECK: "tfl.reshape"(%arg0
// CHECK: "tfl.gather"(%arg0
func.func @gathered_in_order(%x: tensor<2xf32>) -> (tensor<1x2xf32>, tensor<1x2xf32>) {
  %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %rising = "tf.Const"() {value = dense<[[0, 1]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %falling = "tf.Const"() {value = dense<[[1, 0]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %0 = "tf.GatherV2"(%x, %rising, %axis) : (tensor<2xf32>, tensor<1x2xi32>, tensor<i32>) -> tensor<1x2xf32>
  %1 = "tf.GatherV2"(%x, %falling, %axis) : (tensor<2xf32>, tensor<1x2xi32>, tensor<i32>) -> tensor<1x2xf32>
  return %0, %1 : tensor<1x2xf32>, tensor<1x2xf32>
}
