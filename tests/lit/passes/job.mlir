// RUN: conv-opt %s --lift-convs --report=json -o /dev/null 2>&1 | filecheck %s --check-prefix=LIFT
// RUN: conv-opt %s --to-nchw --report=json -o /dev/null 2>&1 | filecheck %s --check-prefix=LAYOUT
// RUN: conv-opt %s --to-nhwc --report=json -o /dev/null 2>&1 | filecheck %s --check-prefix=LAYOUT
// RUN: conv-opt %s --quantize=mode=weights --report=json -o /dev/null 2>&1 | filecheck %s --check-prefix=INT8
// RUN: conv-opt %s --backprop-to-conv --report=json -o /dev/null 2>&1 | filecheck %s --check-prefix=BACK

!x = tensor<1x2x2x2xf32>

// A job says why it has not looked at a convolution.
// LIFT: not lifted: it is inside an op that conv-opt does not define
// LAYOUT: not switched: it is inside an op that conv-opt does not define
// INT8: not quantized: it is inside an op that conv-opt does not define
// BACK: is inside an unknown op
"tf.Unknown"() ({
  func.func @hidden(%sizes: tensor<4xi32>, %w: tensor<1x1x2x2xf32>, %x: !x) -> !x {
    %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %x) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<4xi32>, tensor<1x1x2x2xf32>, !x) -> !x
    return %0 : !x
  }
}) : () -> ()
