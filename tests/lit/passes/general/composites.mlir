// RUN: conv-opt %s --load %examples/new_conv2d.py --decompose-composites --split-input-file --verify-diagnostics | filecheck %s

// CHECK-LABEL: func @every_attribute
// CHECK-NEXT: %0 = "tf.Conv2D"(%arg0, %arg1) <{dilations = [1, 2, 1, 1], padding = "VALID", strides = [1, 1, 3, 1]}> {device = "/CPU:0"}
// CHECK-NEXT: %1 = "tf.BiasAdd"(%0, %arg2)
// CHECK-NEXT: %2 = "tf.Relu6"(%1)
// CHECK-NEXT: return %2
func.func @every_attribute(%x: tensor<?x9x11x3xf32>, %w: tensor<3x2x3x4xf32>, %b: tensor<4xf32>) -> tensor<?x5x4x4xf32> {
  %0 = "tf.NewConv2D"(%x, %w, %b) {T = f32, act = "RELU6", device = "/CPU:0", dilation_h = 2, dilation_w = 1, padding = "VALID", stride_h = 1, stride_w = 3} : (tensor<?x9x11x3xf32>, tensor<3x2x3x4xf32>, tensor<4xf32>) -> tensor<?x5x4x4xf32>
  return %0 : tensor<?x5x4x4xf32>
}

// The last op takes the declared type, with no Cast after it.
// CHECK-LABEL: func @no_activation_by_default
// CHECK: "tf.Conv2D"{{.*}} -> tensor<1x4x4x2xi32>
// CHECK-NEXT: "tf.Cast"{{.*}} -> tensor<1x4x4x2xi8>
// CHECK-NEXT: %4 = "tf.BiasAdd"{{.*}} -> tensor<*xi8>
// CHECK-NEXT: return %4
func.func @no_activation_by_default(%x: tensor<1x4x4x3xi8>, %w: tensor<1x1x3x2xi8>, %b: tensor<2xi8>) -> tensor<*xi8> {
  %0 = "tf.NewConv2D"(%x, %w, %b) <{dilation_h = 1, dilation_w = 1, padding = "SAME", stride_h = 1, stride_w = 1}> : (tensor<1x4x4x3xi8>, tensor<1x1x3x2xi8>, tensor<2xi8>) -> tensor<*xi8>
  return %0 : tensor<*xi8>
}

// CHECK-LABEL: func @undefined_ops_stay
// CHECK-NEXT: "tf.NewerConv2D"
func.func @undefined_ops_stay(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "tf.NewerConv2D"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @bad_activation(%x: tensor<*xf32>) {
  // expected-error @+1 {{attribute 'act' must be one of "", "RELU", "RELU6", "TANH", but is "GELU"}}
  %0 = "tf.NewConv2D"(%x, %x, %x) {act = "GELU", dilation_h = 1, dilation_w = 1, padding = "SAME", stride_h = 1, stride_w = 1} : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @bad_type(%x: tensor<*xf64>) {
  // expected-error @+1 {{operand 'input_' is double, but T must be one of float, int8}}
  %0 = "tf.NewConv2D"(%x, %x, %x) {dilation_h = 1, dilation_w = 1, padding = "SAME", stride_h = 1, stride_w = 1} : (tensor<*xf64>, tensor<*xf64>, tensor<*xf64>) -> tensor<*xf64>
  return
}

// -----

func.func @bad_stride(%x: tensor<*xf32>) {
  // expected-error @+1 {{'tf.Conv2D' requires positive strides}}
  %0 = "tf.NewConv2D"(%x, %x, %x) {dilation_h = 1, dilation_w = 1, padding = "SAME", stride_h = 0, stride_w = 1} : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return
}
