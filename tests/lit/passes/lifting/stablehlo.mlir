// RUN: conv-opt %s --lift-convs | filecheck %s
// RUN: conv-opt %s --lift-convs --to-stablehlo='composites=true partial=true' | filecheck %s --check-prefix=OP
// RUN: conv-opt %s --lift-convs --to-nhwc --report -o %t 2>&1 | filecheck %s --check-prefix=WHY

// CHECK-LABEL: func.func @normalized
// CHECK-DAG: %[[W:.*]] = stablehlo.constant dense<{{.*}}5.000000e-01{{.*}}2.500000e-01{{.*}}> : tensor<2x1x1xf32>
// CHECK-DAG: %[[B:.*]] = stablehlo.constant dense<[-5.000000e-01, -7.500000e-01]> : tensor<2xf32>
// CHECK: call @composite_conv1d_with_bias_and_relu_fn_1(%arg0, %[[W]], %[[B]])
// CHECK-NEXT: return
// CHECK: func.func private @composite_conv1d_with_bias_and_relu_fn_1{{.*}}conv_opt.lifted = true
// CHECK-NEXT: stablehlo.convolution(%arg0, %arg1)
// CHECK-NEXT: stablehlo.broadcast_in_dim %arg2, dims = [1]
// CHECK-NOT: @relu
// OP: stablehlo.composite "conv_opt.composite_conv1d_with_bias_and_relu"
func.func @normalized(%x: tensor<3x1x5xf32>) -> tensor<3x2x5xf32> {
  %w = stablehlo.constant dense<1.0> : tensor<2x1x1xf32>
  %mean = stablehlo.constant dense<[1.0, 3.0]> : tensor<2xf32>
  %variance = stablehlo.constant dense<[4.0, 16.0]> : tensor<2xf32>
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<3x1x5xf32>, tensor<2x1x1xf32>) -> tensor<3x2x5xf32>
  %1 = stablehlo.reshape %mean : (tensor<2xf32>) -> tensor<1x2x1xf32>
  %2 = stablehlo.broadcast_in_dim %1, dims = [0, 1, 2] : (tensor<1x2x1xf32>) -> tensor<3x2x5xf32>
  %3 = stablehlo.subtract %0, %2 : tensor<3x2x5xf32>
  %4 = stablehlo.broadcast_in_dim %variance, dims = [1] : (tensor<2xf32>) -> tensor<3x2x5xf32>
  %5 = stablehlo.rsqrt %4 : tensor<3x2x5xf32>
  %6 = stablehlo.multiply %3, %5 : tensor<3x2x5xf32>
  %7 = call @relu(%6) : (tensor<3x2x5xf32>) -> tensor<3x2x5xf32>
  return %7 : tensor<3x2x5xf32>
}
func.func private @relu(%x: tensor<3x2x5xf32>) -> tensor<3x2x5xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<3x2x5xf32>
  %0 = stablehlo.maximum %x, %zero : tensor<3x2x5xf32>
  return %0 : tensor<3x2x5xf32>
}

// CHECK-LABEL: func.func @parameters_as_arguments
// CHECK-NEXT: call @composite_conv1d_transpose_with_bias_fn_1(%arg0, %arg1, %arg2)
// CHECK-NEXT: return
func.func @parameters_as_arguments(%x: tensor<3x3x1xf32>, %w: tensor<1x1x2xf32>, %b: tensor<2xf32>) -> tensor<3x5x2xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {lhs_dilate = [2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<3x3x1xf32>, tensor<1x1x2xf32>) -> tensor<3x5x2xf32>
  %1 = stablehlo.reshape %b : (tensor<2xf32>) -> tensor<1x1x2xf32>
  %2 = stablehlo.broadcast_in_dim %1, dims = [0, 1, 2] : (tensor<1x1x2xf32>) -> tensor<3x5x2xf32>
  %3 = stablehlo.add %2, %0 : tensor<3x5x2xf32>
  return %3 : tensor<3x5x2xf32>
}

// CHECK-LABEL: func.func @along_the_width
// CHECK: call @composite_conv1d_fn_1
// CHECK: stablehlo.add
// WHY: its constant runs along another axis than the channels
func.func @along_the_width(%x: tensor<2x2x2xf32>, %w: tensor<1x2x2xf32>) -> tensor<2x2x2xf32> {
  %b = stablehlo.constant dense<[1.0, 3.0]> : tensor<2xf32>
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x2x2xf32>, tensor<1x2x2xf32>) -> tensor<2x2x2xf32>
  %1 = stablehlo.broadcast_in_dim %b, dims = [1] : (tensor<2xf32>) -> tensor<2x2x2xf32>
  %2 = stablehlo.add %0, %1 : tensor<2x2x2xf32>
  return %2 : tensor<2x2x2xf32>
}

// CHECK-LABEL: func.func @out_of_reach
// CHECK: stablehlo.convolution
// WHY: not lifted: it is inside an op that conv-opt does not define
// WHY: not switched: it is inside an op that conv-opt does not define
func.func @out_of_reach(%x: tensor<2x2x2xf32>, %w: tensor<2x2x1xf32>) {
  "tf.Mystery"() ({
    %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x2x2xf32>, tensor<2x2x1xf32>) -> tensor<2x2x2xf32>
    "tf.MysteryEnd"(%0) : (tensor<2x2x2xf32>) -> ()
  }) : () -> ()
  return
}
