// RUN: conv-opt %s --quantize=skip=head --report 2>%t | filecheck %s
// RUN: filecheck %s --check-prefix=WHY < %t
// RUN: conv-opt %s --quantize --to-stablehlo | filecheck %s --check-prefix=HLO
// RUN: conv-opt %s --quantize=mode=dynamic | filecheck %s --check-prefix=DYNAMIC

!image = tensor<1x4x4x2xf32>
!filter = tensor<1x1x2x2xf32>

// CHECK-LABEL: @trained
// CHECK:      %[[Q:.*]] = "quantization.qcast"(%arg0) {{.*}} -> tensor<1x4x4x2x!quant.uniform<i8:f32, 1.000000e+00:-28>>
// CHECK:      %[[X:.*]] = "quantization.dcast"(%[[Q]])
// CHECK:      dense<{{\[\[\[\[}}127, 32], [-64, -127]]]]> : tensor<1x1x2x2xi8>
// CHECK:      "quantization.scast"{{.*}}!quant.uniform<i8<-127:127>:f32:3, {1.000000e+00,2.000000e+00}>>
// CHECK:      "tf.Conv2D"(%[[X]],
// CHECK:      dense<[3, -4]> : tensor<2xi32>
// CHECK:      "tf.BiasAdd"
// CHECK-NEXT: "tf.Relu"
// CHECK-NEXT: "quantization.qcast"{{.*}}!quant.uniform<i8:f32, 4.000000e+00:-128>>
// CHECK-NEXT: "quantization.dcast"
// CHECK-NEXT: "tf.MaxPool"
// CHECK-NEXT: "quantization.qcast"{{.*}}!quant.uniform<i8:f32, 4.000000e+00:-128>>

// HLO-LABEL: @trained
// HLO:       stablehlo.convolution{{.*}}(tensor<1x4x4x2xi8>, tensor<1x1x2x2xi8>) -> tensor<1x4x4x2xi32>
// HLO:       stablehlo.reduce_window
// HLO:       -> tensor<1x2x2x2xi8>

// DYNAMIC-LABEL: @trained
// DYNAMIC:       %[[X:.*]] = "conv_opt.dynamic_quantize"
// DYNAMIC:       "tf.Conv2D"(%[[X]],
func.func @trained(%x: !image) -> tensor<1x2x2x2xf32> {
  %w = "tf.Const"() {value = dense<[[[[127.0, 64.0], [-64.0, -254.0]]]]> : !filter} : () -> !filter
  %b = "tf.Const"() {value = dense<[3.0, -8.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %0 = "tf.FakeQuantWithMinMaxArgs"(%x) {min = -100.0 : f32, max = 155.0 : f32} : (!image) -> !image
  %1 = "tf.Conv2D"(%0, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!image, !filter) -> !image
  %2 = "tf.BiasAdd"(%1, %b) : (!image, tensor<2xf32>) -> !image
  %3 = "tf.Relu"(%2) : (!image) -> !image
  %4 = "tf.FakeQuantWithMinMaxArgs"(%3) {min = 0.0 : f32, max = 1020.0 : f32} : (!image) -> !image
  %5 = "tf.MaxPool"(%4) {ksize = [1, 2, 2, 1], padding = "VALID", strides = [1, 2, 2, 1]} : (!image) -> tensor<1x2x2x2xf32>
  return %5 : tensor<1x2x2x2xf32>
}

// CHECK-LABEL: @left_alone
// CHECK-NOT:   quantization.
// CHECK:       return
// WHY-DAG: not quantized: its filter is not a constant with known values
// WHY-DAG: not quantized: skip names it
// WHY-DAG: stays in float: int8 kernels need 8 bits, and one range per tensor
func.func @left_alone(%x: !image, %w: !filter) -> !image {
  %c = "tf.Const"() {value = dense<0.5> : !filter} : () -> !filter
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!image, !filter) -> !image
  %1 = "tf.FakeQuantWithMinMaxArgs"(%0) {num_bits = 12 : i64} : (!image) -> !image
  %2 = "tf.Conv2D"(%1, %c) {padding = "SAME", strides = [1, 1, 1, 1]} : (!image, !filter) -> !image loc("head/conv")
  return %2 : !image
}

// CHECK-LABEL: @without_a_range
// CHECK:       "quantization.scast"
// CHECK:       "tf.Conv2D"(%arg0,
// WHY-DAG: not quantized: no sample reaches it, and no FakeQuant op gives it a range
// HLO-LABEL: @without_a_range
// HLO:       stablehlo.convolution{{.*}}xf32>) -> tensor<1x4x4x2xf32>
func.func @without_a_range(%x: !image) -> !image {
  %c = "tf.Const"() {value = dense<0.5> : !filter} : () -> !filter
  %0 = "tf.Conv2D"(%x, %c) {padding = "SAME", strides = [1, 1, 1, 1]} : (!image, !filter) -> !image
  return %0 : !image
}
