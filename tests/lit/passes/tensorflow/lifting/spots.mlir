// RUN: conv-opt %s -quant-lift-quantizable-spots-as-functions | filecheck %s
// RUN: conv-opt %s -quant-lift-quantizable-spots-as-functions='target-opset=XLA skip=^head/' | filecheck %s --check-prefix=XLA
// RUN: conv-opt %s -quant-lift-quantizable-spots-as-functions-drq=min-num-elements-for-weights=5 | filecheck %s --check-prefix=DRQ
// RUN: conv-opt %s -quant-lift-quantizable-spots-as-functions-drq=quantization-method=weight_only | filecheck %s --check-prefix=WEIGHTS
// RUN: not conv-opt %s -quant-lift-quantizable-spots-as-functions='skip=(' 2>&1 | filecheck %s --check-prefix=ERROR
// ERROR: error: {{.*}}skip='(' is not a regular expression

!x = tensor<1x2x2x2xf32>
!w = tensor<1x1x2x2xf32>
!b = tensor<2xf32>
!m = tensor<2x2xf32>
!q = tensor<1x1x2x2x!quant.uniform<i8:f32, 0.5>>

// Functions are numbered in the order of their names, and each from its end.
// CHECK-LABEL: func.func @second(
// CHECK: f = @composite_conv2d_with_bias_and_relu6_fn_1}> {_tfl_quant_trait = "fully_quantizable"}
// CHECK-NEXT: f = @composite_conv2d_fn_3}> {_tfl
// CHECK-NEXT: "tf.Tanh"
// CHECK-NEXT: f = @composite_conv2d_fn_2}> {_tfl
// CHECK-NEXT: f = @composite_depthwise_conv2d_fn_1}> {_tfl
// CHECK: func.func private @composite_conv2d_with_bias_and_relu6_fn_1(
// CHECK-NEXT: {attr_map = "0:strides,1:use_cudnn_on_gpu,2:padding,3:explicit_paddings,4:dilations"}
// XLA-LABEL: func.func @second(
// XLA: f = @composite_conv2d_with_bias_and_relu6_fn_1}> {_tfl
// XLA-NEXT: f = @composite_conv2d_fn_3}> :
// XLA: f = @composite_conv2d_fn_2}> :
// XLA-NEXT: f = @composite_depthwise_conv2d_fn_1}> :
// XLA: func.func private @composite_conv2d_fn_3(
// XLA-NOT: attr_map
// XLA-LABEL: func.func @first(
// DRQ-LABEL: func.func @second(
// DRQ: "tf.Conv2D"
// DRQ: "tf.Relu6"
// DRQ-NEXT: f = @composite_conv2d_fn_1}> :
// WEIGHTS: f = @composite_conv2d_fn_1}> {_tfl
func.func @second(%x: !x, %w: !w, %b: !b) -> tensor<1x2x2x4xf32> {
  %c = "tf.Const"() {value = dense<2.0> : !w} : () -> !w
  %q = "quantization.qcast"(%c) : (!w) -> !q
  %d = "quantization.dcast"(%q) : (!q) -> !w
  %0 = "tf.Conv2D"(%x, %d) {dilations = [1, 1, 1, 1], explicit_paddings = [], padding = "SAME", strides = [1, 1, 1, 1], use_cudnn_on_gpu = true} : (!x, !w) -> !x loc("body/head/conv")
  %1 = "tf.BiasAdd"(%0, %b) : (!x, !b) -> !x
  %2 = "tf.Relu6"(%1) : (!x) -> !x
  %3 = "tf.Conv2D"(%2, %c) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x loc(fused["Conv2D:", "head/conv"])
  %4 = "tf.Tanh"(%3) : (!x) -> !x
  %5 = "tf.Conv2D"(%4, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %6 = "tf.DepthwiseConv2dNative"(%5, %c) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> tensor<1x2x2x4xf32>
  return %6 : tensor<1x2x2x4xf32>
}

// CHECK-LABEL: func.func @first(
// CHECK-NEXT: %0 = "tf.PartitionedCall"({{.*}} f = @composite_conv2d_fn_1}>
// CHECK-NEXT: %1 = "tf.Relu"(%0)
// CHECK-NEXT: "tf.Conv2D"(%1, %arg1) <{data_format = "NCHW"
func.func @first(%x: !x, %w: !w) -> (!x, !x) {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.Relu"(%0) : (!x) -> !x
  %2 = "tf.Conv2D"(%1, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  return %0, %2 : !x, !x
}

// CHECK-LABEL: func.func @products(
// CHECK: "tf.PartitionedCall"(%arg0, %[[W:.*]], %arg1, %arg2) {{.*}} f = @composite_matmul_with_reshape_and_bias_fn_1}>
// CHECK-NEXT: f = @composite_batch_matmul_with_relu_fn_1}>
// CHECK-NEXT: f = @composite_einsum_fn_1}>
// CHECK-NEXT: "tf.Einsum"
// CHECK-NEXT: f = @composite_gather_fn_1}>
// CHECK-NEXT: "tf.GatherV2"
// CHECK-NEXT: f = @composite_matmul_fn_1}> :
// DRQ-LABEL: func.func @products(
// DRQ: f = @composite_batch_matmul_fn_1}> :
// DRQ: "tf.Einsum"
// WEIGHTS: f = @composite_batch_matmul_fn_1}> {_tfl
!h = tensor<2x2xf16>
func.func @products(%x: !m, %b: !b, %i: tensor<2xi32>, %h: !h) -> (!m, !m, !m, !h) {
  %w = "tf.Const"() {value = dense<2.0> : !m} : () -> !m
  %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.MatMul"(%x, %w) : (!m, !m) -> !m
  %1 = "tf.Reshape"(%0, %i) : (!m, tensor<2xi32>) -> tensor<?x2xf32>
  %2 = "tf.BiasAdd"(%1, %b) : (tensor<?x2xf32>, !b) -> !m
  %3 = "tf.BatchMatMulV2"(%2, %w) : (!m, !m) -> !m
  %4 = "tf.Relu"(%3) : (!m) -> !m
  %5 = "tf.Einsum"(%4, %w) {equation = "ab,cb->ac"} : (!m, !m) -> !m
  %6 = "tf.Einsum"(%5, %w) {equation = "ab,cb->ca"} : (!m, !m) -> !m
  %7 = "tf.GatherV2"(%w, %i, %axis) : (!m, tensor<2xi32>, tensor<i32>) -> !m
  %8 = "tf.GatherV2"(%x, %i, %axis) : (!m, tensor<2xi32>, tensor<i32>) -> !m
  %9 = "tf.MatMul"(%h, %h) : (!h, !h) -> !h
  return %6, %7, %8, %9 : !m, !m, !m, !h
}
