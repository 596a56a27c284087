// RUN: conv-opt %s --quantize=mode=dynamic | filecheck %s

!x = tensor<1x4x4x2xf32>
!w = tensor<1x1x2x2xf32>

// The layer meets its weights.
// CHECK-LABEL: func.func @called(
// CHECK: "conv_opt.dynamic_quantize"
// CHECK-NEXT: "tf.Conv2D"
func.func @called(%x: !x) -> !x {
  %w = "tf.Const"() {value = dense<0.5> : !w} : () -> !w
  %0 = call @layer(%x, %w) : (!x, !w) -> !x
  return %0 : !x
}
func.func private @layer(%x: !x, %w: !w) -> !x {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  return %0 : !x
}

// The convolution takes over its wrapper's mark.
// CHECK-LABEL: func.func @wrapped(
// CHECK: "tf.Conv2D"{{.*}} {_XlaMustCompile = true}
func.func @wrapped(%x: !x) -> !x {
  %w = "tf.Const"() {value = dense<0.5> : !w} : () -> !w
  %0 = "tf.PartitionedCall"(%x, %w) {config = "", config_proto = "", executor_type = "", f = @wrapper} : (!x, !w) -> !x
  return %0 : !x
}
func.func private @wrapper(%x: !x, %w: !w) -> !x attributes {tf._XlaMustCompile = true, tf._noinline = true} {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  return %0 : !x
}

// The size is inferred, and then folded into the weights: 0.5 * 32 is 127 steps of 0.1259.
// CHECK-LABEL: func.func @computed_scale(
// CHECK: {0.1259
// CHECK-NOT: tf.Mul
func.func @computed_scale(%x: !x) -> tensor<*xf32> {
  %w = "tf.Const"() {value = dense<0.5> : !w} : () -> !w
  %0 = "tf.Relu"(%x) : (!x) -> tensor<*xf32>
  %1 = "tf.Conv2D"(%0, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<*xf32>, !w) -> tensor<*xf32>
  %size = "tf.Size"(%0) : (tensor<*xf32>) -> tensor<i32>
  %scale = "tf.Cast"(%size) : (tensor<i32>) -> tensor<f32>
  %2 = "tf.Mul"(%1, %scale) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  return %2 : tensor<*xf32>
}

// Both ops have an int8 kernel.
// CHECK-LABEL: func.func @swish(
// CHECK-NEXT: %0 = stablehlo.logistic %arg0
// CHECK-NEXT: stablehlo.multiply %arg0, %0
func.func @swish(%x: !x) -> !x {
  %one = stablehlo.constant dense<1.0> : !x
  %0 = stablehlo.negate %x : !x
  %1 = stablehlo.exponential %0 : !x
  %2 = stablehlo.add %one, %1 : !x
  %3 = stablehlo.divide %one, %2 : !x
  %4 = stablehlo.multiply %x, %3 : !x
  return %4 : !x
}

// One user may want it in int8, and the other in float.
// CHECK-LABEL: func.func @shared_broadcast(
// CHECK-NEXT: stablehlo.broadcast_in_dim %arg1
// CHECK-NEXT: stablehlo.broadcast_in_dim %arg1
func.func @shared_broadcast(%x: !x, %c: tensor<2xf32>) -> !x {
  %0 = stablehlo.broadcast_in_dim %c, dims = [3] : (tensor<2xf32>) -> !x
  %1 = stablehlo.add %x, %0 : !x
  %2 = stablehlo.divide %1, %0 : !x
  return %2 : !x
}

// CHECK-LABEL: func.func @einsum(
// CHECK: "conv_opt.dynamic_quantize"
// CHECK-NEXT: "tf.{{.*}}MatMul
func.func @einsum(%x: tensor<1x3x2xf32>) -> tensor<1x3x2xf32> {
  %w = "tf.Const"() {value = dense<0.5> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %0 = "tf.Einsum"(%x, %w) {equation = "abc,cd->abd"} : (tensor<1x3x2xf32>, tensor<2x2xf32>) -> tensor<1x3x2xf32>
  return %0 : tensor<1x3x2xf32>
}

// The layer meets its bias.
// CHECK-LABEL: func.func @dense_on_rows(
// CHECK-NOT: "tf.Reshape"
// CHECK: "tf.BatchMatMulV2"
// CHECK-NEXT: "tf.BiasAdd"
func.func @dense_on_rows(%x: tensor<1x3x2xf32>, %b: tensor<2xf32>) -> tensor<1x3x2xf32> {
  %w = "tf.Const"() {value = dense<0.5> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %rows = "tf.Const"() {value = dense<[3, 2]> : tensor<2xi32>} : () -> tensor<2xi32>
  %shape = "tf.Const"() {value = dense<[1, 3, 2]> : tensor<3xi32>} : () -> tensor<3xi32>
  %0 = "tf.Reshape"(%x, %rows) : (tensor<1x3x2xf32>, tensor<2xi32>) -> tensor<3x2xf32>
  %1 = "tf.MatMul"(%0, %w) : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  %2 = "tf.Reshape"(%1, %shape) : (tensor<3x2xf32>, tensor<3xi32>) -> tensor<1x3x2xf32>
  %3 = "tf.BiasAdd"(%2, %b) : (tensor<1x3x2xf32>, tensor<2xf32>) -> tensor<1x3x2xf32>
  return %3 : tensor<1x3x2xf32>
}

// An even scale moves into the weights. An uneven one would leave the first channel no levels.
// CHECK-LABEL: func.func @scaled_inputs(
// CHECK: "conv_opt.dynamic_quantize"(%arg0)
// CHECK: "tf.Mul"(%arg1,
func.func @scaled_inputs(%x: !x, %y: !x) -> (!x, !x) {
  %w = "tf.Const"() {value = dense<0.5> : !w} : () -> !w
  %even = "tf.Const"() {value = dense<[4.4, 4.5]> : tensor<2xf32>} : () -> tensor<2xf32>
  %uneven = "tf.Const"() {value = dense<[1.0, 1000.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %0 = "tf.Mul"(%x, %even) : (!x, tensor<2xf32>) -> !x
  %1 = "tf.Conv2D"(%0, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %2 = "tf.Mul"(%y, %uneven) : (!x, tensor<2xf32>) -> !x
  %3 = "tf.Conv2D"(%2, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  return %1, %3 : !x, !x
}
