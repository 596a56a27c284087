// RUN: conv-opt %s --lift-convs | filecheck %s
// RUN: conv-opt %s --lift-convs --report=json -o /dev/null 2>&1 | filecheck %s --check-prefix=WHY
// RUN: conv-opt %s --lift-convs -mlir-print-debuginfo -mlir-print-local-scope | filecheck %s --check-prefix=LOC

!x = tensor<1x2x2x2xf32>
!w = tensor<1x1x2x2xf32>
!b = tensor<2xf32>

// CHECK-LABEL: func.func @layer(
// CHECK-NEXT: %0 = "tf.PartitionedCall"(%arg0, %arg1, %arg2) <{config = "", config_proto = "", executor_type = "", f = @composite_conv2d_with_bias_and_leaky_relu_fn_1}> {_tfl_quant_trait = "fully_quantizable"}
// CHECK-NEXT: return %0
// CHECK: func.func private @composite_conv2d_with_bias_and_leaky_relu_fn_1({{.*}} attributes {tf_quant.composite_function} {
// CHECK-NEXT: %0 = "tf.Conv2D"(%arg0, %arg1) <{data_format = "NCHW", {{.*}} {attr_map = "0:strides,1:use_cudnn_on_gpu,2:padding"}
// CHECK-NEXT: %1 = "tf.BiasAdd"(%0, %arg2) <{data_format = "NCHW"}>
// CHECK-NEXT: %2 = "tf.LeakyRelu"(%1) <{alpha = 5.000000e-01 : f32}>
// CHECK-NEXT: return %2
// LOC: f = @composite_conv2d_with_bias_and_leaky_relu_fn_1{{.*}} loc("stem/conv"){{$}}
// LOC: "tf.LeakyRelu"{{.*}} loc("stem/act"){{$}}
func.func @layer(%x: !x, %w: !w, %b: !b) -> !x {
  %0 = "tf.Conv2D"(%x, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1], use_cudnn_on_gpu = true} : (!x, !w) -> !x loc("stem/conv")
  %1 = "tf.Identity"(%0) : (!x) -> !x
  %2 = "tf.BiasAdd"(%1, %b) {data_format = "NCHW"} : (!x, !b) -> !x
  %3 = "tf.LeakyRelu"(%2) {alpha = 0.5 : f32} : (!x) -> !x loc("stem/act")
  %4 = "tf.Identity"(%3) : (!x) -> !x
  return %4 : !x
}

// A name that is taken is passed over.
func.func private @composite_conv2d_transpose_with_bias_and_relu_fn_1()

// CHECK-LABEL: func.func private @transposed(
// CHECK-NEXT: %[[BIAS:.*]] = "tf.Const"() <{value = dense<[1.000000e+00, 2.000000e+00]> : tensor<2xf32>}>
// CHECK-NEXT: "tf.PartitionedCall"(%arg2, %arg1, %arg0, %[[BIAS]]) {{.*}} f = @composite_conv2d_transpose_with_bias_and_relu_fn_2}>
// CHECK-NEXT: return
func.func private @transposed(%x: !x, %w: !w, %sizes: tensor<4xi32>) -> !x {
  %b = "tf.Const"() {value = dense<[[[[1.0, 2.0]]]]> : tensor<1x1x1x2xf32>} : () -> tensor<1x1x1x2xf32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %x) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<4xi32>, !w, !x) -> !x
  %1 = "tf.AddV2"(%b, %0) : (tensor<1x1x1x2xf32>, !x) -> !x
  %2 = "tf.Relu"(%1) : (!x) -> !x
  return %2 : !x
}

// CHECK-LABEL: func.func @two_users(
// CHECK-NEXT: %0 = "tf.PartitionedCall"({{.*}} f = @composite_conv2d_with_bias_fn_1}>
// CHECK-NEXT: "tf.Tanh"(%0)
// CHECK-NEXT: return %0, %1
// WHY-DAG: "not in its layer's composite: its input is shared"
func.func @two_users(%x: !x, %w: !w, %b: !b) -> (!x, !x) {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.BiasAdd"(%0, %b) : (!x, !b) -> !x
  %2 = "tf.Tanh"(%1) : (!x) -> !x
  return %1, %2 : !x, !x
}

// CHECK-LABEL: func.func @bias_along_the_width(
// CHECK-NEXT: %0 = "tf.PartitionedCall"({{.*}} f = @composite_conv2d_fn_1}>
// CHECK-NEXT: "tf.BiasAdd"(%0, %arg2)
// WHY-DAG: "not in its layer's composite: it adds along another axis than the channels"
func.func @bias_along_the_width(%x: !x, %w: !w, %b: !b) -> !x {
  %0 = "tf.Conv2D"(%x, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.BiasAdd"(%0, %b) : (!x, !b) -> !x
  return %1 : !x
}

// CHECK-LABEL: func.func @one_dimensional(
// CHECK-NEXT: %0 = "tf.PartitionedCall"({{.*}} f = @composite_conv2d_with_bias_and_elu_fn_1}>
// CHECK-NEXT: %1 = "tf.Squeeze"(%0)
// CHECK-NEXT: return %1
!row = tensor<1x1x5x2xf32>
!line = tensor<1x5x2xf32>
func.func @one_dimensional(%x: !row, %w: !w, %b: !b) -> !line {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!row, !w) -> !row
  %1 = "tf.Squeeze"(%0) {squeeze_dims = [-3]} : (!row) -> !line
  %2 = "tf.BiasAdd"(%1, %b) : (!line, !b) -> !line
  %3 = "tf.Elu"(%2) : (!line) -> !line
  return %3 : !line
}

// Keras's wrapper goes, and its mark moves to the composite. One with two callers stays.
// CHECK-LABEL: func.func @wrapped(
// CHECK-NEXT: %0 = "tf.PartitionedCall"(%arg0, %arg1) {{.*}} f = @composite_conv2d_with_sigmoid_fn_1}> {_XlaMustCompile = true,
// CHECK-NEXT: f = @twice}>
// CHECK-NEXT: f = @twice}>
// CHECK-NOT: @once
// CHECK: func.func private @twice(
// CHECK-NEXT: f = @composite_conv2d_fn_2}>
func.func @wrapped(%x: !x, %w: !w) -> !x {
  %0 = "tf.StatefulPartitionedCall"(%w, %x) {config = "", config_proto = "", executor_type = "", f = @once} : (!w, !x) -> !x
  %1 = "tf.Sigmoid"(%0) : (!x) -> !x
  %2 = "tf.StatefulPartitionedCall"(%w, %1) {config = "", config_proto = "", executor_type = "", f = @twice} : (!w, !x) -> !x
  %3 = "tf.StatefulPartitionedCall"(%w, %2) {config = "", config_proto = "", executor_type = "", f = @twice} : (!w, !x) -> !x
  return %3 : !x
}
func.func private @once(%w: !w, %x: !x) -> !x attributes {tf._XlaMustCompile = true, tf._noinline = true} {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.Identity"(%0) : (!x) -> !x
  return %1 : !x
}
func.func private @twice(%w: !w, %x: !x) -> !x attributes {tf._XlaMustCompile = true, tf._noinline = true} {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  return %0 : !x
}

// CHECK-LABEL: func.func @left_alone(
// CHECK-NEXT: "tf.Conv2DBackpropFilter"
// CHECK-NEXT: "tf.StopGradient"
// CHECK-NEXT: "tf.CheckNumerics"
// CHECK-NEXT: "tf.Identity"{{.*}} -> tensor<*xf32>
// CHECK-NEXT: f = @composite_conv2d_fn_3}>
// CHECK-NEXT: "tf.Unknown"
// CHECK-NEXT: "tf.Relu"
// CHECK-NEXT: "tf.Conv2D"
// WHY-DAG: "not lifted: this pass has no composite for it"
func.func @left_alone(%x: !x, %w: !w, %sizes: tensor<4xi32>) -> tensor<*xf32> {
  %0 = "tf.Conv2DBackpropFilter"(%x, %sizes, %x) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, tensor<4xi32>, !x) -> !w
  %1 = "tf.StopGradient"(%0) : (!w) -> !w
  %2 = "tf.CheckNumerics"(%1) {message = "m"} : (!w) -> !w
  %3 = "tf.Identity"(%2) : (!w) -> tensor<*xf32>
  %4 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  "tf.Unknown"() ({
    %5 = "tf.Relu"(%4) : (!x) -> !x
    %6 = "tf.Conv2D"(%5, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
    "tf.Yield"(%6) : (!x) -> ()
  }) : () -> ()
  return %3 : tensor<*xf32>
}
