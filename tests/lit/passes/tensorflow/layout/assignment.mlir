// RUN: conv-opt %s -tf-layout-assignment -split-input-file -verify-diagnostics | filecheck %s

// Tensor cores want NHWC for f16. Otherwise only a 1x1 convolution does.
// CHECK-LABEL: func.func @tensor_cores
// CHECK-NEXT: "tf.Conv2D"(%arg0, %arg1)
// CHECK-NEXT: "tf.Conv2D"(%arg2, %arg3)
// CHECK-NEXT: %[[THERE:.*]] = "tf.Const"() <{value = dense<[0, 3, 1, 2]> : tensor<4xi64>}>
// CHECK-NEXT: %[[X:.*]] = "tf.Transpose"(%arg2, %[[THERE]])
// CHECK-NEXT: "tf.Conv2D"(%[[X]], %arg4) <{data_format = "NCHW", dilations = [1, 1, 1, 1], explicit_paddings = [], padding = "SAME", strides = [1, 1, 2, 1]}>
// CHECK-NEXT: dense<[0, 2, 3, 1]>
// CHECK-NEXT: "tf.Transpose"
// CHECK-NEXT: "tf.Conv2D"(%arg2, %arg4) {{.*}}/device:CPU:0
module attributes {tf.devices = {"/device:CPU:0", "/device:GPU:0" = #tf_type.gpu_device_metadata<cc_major = 8, cc_minor = 6>}} {
  func.func @tensor_cores(%h: tensor<2x5x7x3xf16>, %hw: tensor<2x2x3x4xf16>, %x: tensor<2x5x7x3xf32>, %point: tensor<1x1x3x4xf32>, %w: tensor<2x2x3x4xf32>) {
    %0 = "tf.Conv2D"(%h, %hw) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf16>, tensor<2x2x3x4xf16>) -> tensor<2x5x7x4xf16>
    %1 = "tf.Conv2D"(%x, %point) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf32>, tensor<1x1x3x4xf32>) -> tensor<2x5x7x4xf32>
    %2 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 2, 1, 1]} : (tensor<2x5x7x3xf32>, tensor<2x2x3x4xf32>) -> tensor<2x3x7x4xf32>
    %3 = "tf.Conv2D"(%x, %w) {device = "/device:CPU:0", padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf32>, tensor<2x2x3x4xf32>) -> tensor<2x5x7x4xf32>
    return
  }
}

// -----

// A GPU without metadata is not known to have tensor cores.
// CHECK-LABEL: func.func @plain_gpu
// CHECK: %[[SIZES:.*]] = "tf.DataFormatVecPermute"(%arg0) <{dst_format = "NCHW", src_format = "NHWC"}>
// CHECK: "tf.Conv2DBackpropInput"(%[[SIZES]], %arg1, {{.*}}"NCHW"
// CHECK-NOT: tf.DataFormatVecPermute
// CHECK: "tf.Conv2DBackpropFilter"(%{{.*}}, %arg0, {{.*}}"NCHW"
module attributes {tf.devices = ["/job:worker/replica:0/task:0/device:GPU:1"]} {
  func.func @plain_gpu(%sizes: tensor<4xi32>, %w: tensor<2x2x3x4xf16>, %dy: tensor<2x5x7x4xf16>) {
    %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %dy) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<4xi32>, tensor<2x2x3x4xf16>, tensor<2x5x7x4xf16>) -> tensor<2x5x7x3xf16>
    %1 = "tf.Conv2DBackpropFilter"(%0, %sizes, %dy) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf16>, tensor<4xi32>, tensor<2x5x7x4xf16>) -> tensor<2x2x3x4xf16>
    return
  }
}

// -----

// CHECK-LABEL: func.func @no_devices
// CHECK-NEXT: "tf.MaxPool"(%arg0)
func.func @no_devices(%x: tensor<2x5x7x3xf32>) {
  %0 = "tf.MaxPool"(%x) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
  return
}

// -----

// expected-error @+1 {{bad tf.devices attribute: 'my gpu' is not a device}}
module attributes {tf.devices = ["my gpu"]} {}

// -----

// expected-error @+1 {{bad tf.devices attribute: it must list the devices' names}}
module attributes {tf.devices = 3} {}
