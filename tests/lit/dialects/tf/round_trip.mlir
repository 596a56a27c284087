// Every op, read with attributes, prints as in TensorFlow, and that text reads back the same.
// RUN: conv-opt %s -o %t && filecheck %s < %t
// RUN: conv-opt %t | diff - %t

// CHECK-LABEL: @calls(
func.func @calls(%a0: tensor<3xf32>, %a1: tensor<!tf_type.resource<tensor<1xf32>>>, %a2: tensor<1xf32>, %a3: tensor<!tf_type.resource<tensor<2xf32>>>, %a4: tensor<2xf32>) {
  // CHECK-NEXT: %0 = "tf.PartitionedCall"(%arg0) <{config = "", config_proto = "", executor_type = "", f = @negate}> :
  %partitionedcall = "tf.PartitionedCall"(%a0) {f = @negate, config = "", config_proto = "", executor_type = ""} : (tensor<3xf32>) -> tensor<3xf32>
  // CHECK-NEXT: %1 = "tf.StatefulPartitionedCall"(%arg0) <{config = "", config_proto = "", executor_type = "", f = @negate}> :
  %statefulpartitionedcall = "tf.StatefulPartitionedCall"(%a0) {f = @negate, config = "", config_proto = "", executor_type = ""} : (tensor<3xf32>) -> tensor<3xf32>
  // CHECK-NEXT: "tf.NoOp"() :
  "tf.NoOp"() : () -> ()
  // CHECK-NEXT: %2 = "tf.ReadVariableOp"(%arg1) :
  %readvariableop = "tf.ReadVariableOp"(%a1) : (tensor<!tf_type.resource<tensor<1xf32>>>) -> tensor<1xf32>
  // CHECK-NEXT: "tf.AssignAddVariableOp"(%arg1, %arg2) :
  "tf.AssignAddVariableOp"(%a1, %a2) : (tensor<!tf_type.resource<tensor<1xf32>>>, tensor<1xf32>) -> ()
  // CHECK-NEXT: "tf.AssignSubVariableOp"(%arg3, %arg4) :
  "tf.AssignSubVariableOp"(%a3, %a4) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
  // CHECK-NEXT: "tf.AssignVariableOp"(%arg3, %arg4) :
  "tf.AssignVariableOp"(%a3, %a4) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
  return
}

// CHECK-LABEL: @convolution(
func.func @convolution(%a0: tensor<2x2x7x5xf32>, %a1: tensor<3x1x2x1xf32>, %a2: tensor<2xi32>, %a3: tensor<2x1x3x1xf32>, %a4: tensor<1x2x3x1xf32>, %a5: tensor<1x3x1x4xf32>, %a6: tensor<4xi32>, %a7: tensor<1x3x3x2xf32>, %a8: tensor<1x1x3x3xf32>, %a9: tensor<3x2x3x1xf32>, %a10: tensor<1x2x1x3xf32>, %a11: tensor<2x3x4x3xf32>, %a12: tensor<1x4x1x1xf32>, %a13: tensor<1x2x4x1xf32>, %a14: tensor<2x4x1x1x2xf32>, %a15: tensor<1x1x2x2x2xf32>, %a16: tensor<5xi32>, %a17: tensor<1x2x2x1x1xf32>, %a18: tensor<2x2x4x1x1xf32>, %a19: tensor<2x9x3x1x3xf32>, %a20: tensor<2x3x3x1x1xf32>) {
  // CHECK-NEXT: %0 = "tf.Conv2D"(%arg0, %arg1) <{data_format = "NCHW", dilations = [1, 1, 2, 2], explicit_paddings = [0, 0, 0, 0, 2, 0, 2, 2], padding = "EXPLICIT", strides = [1, 1, 2, 1]}> :
  %conv2d = "tf.Conv2D"(%a0, %a1) {dilations = [1, 1, 2, 2], data_format = "NCHW", padding = "EXPLICIT", strides = [1, 1, 2, 1], explicit_paddings = [0, 0, 0, 0, 2, 0, 2, 2]} : (tensor<2x2x7x5xf32>, tensor<3x1x2x1xf32>) -> tensor<2x1x3x9xf32>
  // CHECK-NEXT: %1 = "tf.Conv2DBackpropInput"(%arg2, %arg3, %arg4) <{data_format = "NHWC", dilations = [1, 1, 1, 1], explicit_paddings = [0, 0, 1, 1, 3, 2, 0, 0], padding = "EXPLICIT", strides = [1, 3, 3, 1]}> :
  %conv2dbackpropinput = "tf.Conv2DBackpropInput"(%a2, %a3, %a4) {dilations = [1, 1, 1, 1], data_format = "NHWC", padding = "EXPLICIT", strides = [1, 3, 3, 1], explicit_paddings = [0, 0, 1, 1, 3, 2, 0, 0]} : (tensor<2xi32>, tensor<2x1x3x1xf32>, tensor<1x2x3x1xf32>) -> tensor<1x4x4x3xf32>
  // CHECK-NEXT: %2 = "tf.Conv2DBackpropFilter"(%arg5, %arg6, %arg7) <{data_format = "NHWC", dilations = [1, 2, 1, 1], explicit_paddings = [0, 0, 1, 2, 2, 1, 0, 0], padding = "EXPLICIT", strides = [1, 2, 1, 1]}> :
  %conv2dbackpropfilter = "tf.Conv2DBackpropFilter"(%a5, %a6, %a7) {dilations = [1, 2, 1, 1], data_format = "NHWC", padding = "EXPLICIT", strides = [1, 2, 1, 1], explicit_paddings = [0, 0, 1, 2, 2, 1, 0, 0]} : (tensor<1x3x1x4xf32>, tensor<4xi32>, tensor<1x3x3x2xf32>) -> tensor<1x2x2x2xf32>
  // CHECK-NEXT: %3 = "tf.DepthwiseConv2dNative"(%arg8, %arg9) <{data_format = "NHWC", dilations = [1, 2, 2, 1], explicit_paddings = [0, 0, 3, 3, 2, 1, 0, 0], padding = "EXPLICIT", strides = [1, 2, 3, 1]}> :
  %depthwiseconv2dnative = "tf.DepthwiseConv2dNative"(%a8, %a9) {dilations = [1, 2, 2, 1], data_format = "NHWC", padding = "EXPLICIT", strides = [1, 2, 3, 1], explicit_paddings = [0, 0, 3, 3, 2, 1, 0, 0]} : (tensor<1x1x3x3xf32>, tensor<3x2x3x1xf32>) -> tensor<1x2x2x3xf32>
  // CHECK-NEXT: %4 = "tf.DepthwiseConv2dNativeBackpropInput"(%arg6, %arg10, %arg11) <{data_format = "NHWC", dilations = [1, 1, 1, 1], explicit_paddings = [0, 0, 3, 1, 0, 3, 0, 0], padding = "EXPLICIT", strides = [1, 2, 2, 1]}> :
  %depthwiseconv2dnativebackpropinput = "tf.DepthwiseConv2dNativeBackpropInput"(%a6, %a10, %a11) {dilations = [1, 1, 1, 1], data_format = "NHWC", padding = "EXPLICIT", strides = [1, 2, 2, 1], explicit_paddings = [0, 0, 3, 1, 0, 3, 0, 0]} : (tensor<4xi32>, tensor<1x2x1x3xf32>, tensor<2x3x4x3xf32>) -> tensor<2x2x5x1xf32>
  // CHECK-NEXT: %5 = "tf.DepthwiseConv2dNativeBackpropFilter"(%arg12, %arg6, %arg13) <{data_format = "NHWC", dilations = [1, 2, 2, 1], explicit_paddings = [0, 0, 3, 0, 3, 2, 0, 0], padding = "EXPLICIT", strides = [1, 2, 1, 1]}> :
  %depthwiseconv2dnativebackpropfilter = "tf.DepthwiseConv2dNativeBackpropFilter"(%a12, %a6, %a13) {dilations = [1, 2, 2, 1], data_format = "NHWC", padding = "EXPLICIT", strides = [1, 2, 1, 1], explicit_paddings = [0, 0, 3, 0, 3, 2, 0, 0]} : (tensor<1x4x1x1xf32>, tensor<4xi32>, tensor<1x2x4x1xf32>) -> tensor<3x2x1x1xf32>
  // CHECK-NEXT: %6 = "tf.Conv3D"(%arg14, %arg15) <{data_format = "NCDHW", dilations = [1, 1, 1, 2, 2], padding = "SAME", strides = [1, 1, 1, 3, 1]}> :
  %conv3d = "tf.Conv3D"(%a14, %a15) {dilations = [1, 1, 1, 2, 2], data_format = "NCDHW", padding = "SAME", strides = [1, 1, 1, 3, 1]} : (tensor<2x4x1x1x2xf32>, tensor<1x1x2x2x2xf32>) -> tensor<2x2x1x1x2xf32>
  // CHECK-NEXT: %7 = "tf.Conv3DBackpropInputV2"(%arg16, %arg17, %arg18) <{data_format = "NDHWC", dilations = [1, 1, 1, 1, 1], padding = "SAME", strides = [1, 3, 1, 1, 1]}> :
  %conv3dbackpropinputv2 = "tf.Conv3DBackpropInputV2"(%a16, %a17, %a18) {dilations = [1, 1, 1, 1, 1], data_format = "NDHWC", padding = "SAME", strides = [1, 3, 1, 1, 1]} : (tensor<5xi32>, tensor<1x2x2x1x1xf32>, tensor<2x2x4x1x1xf32>) -> tensor<2x4x4x1x1xf32>
  // CHECK-NEXT: %8 = "tf.Conv3DBackpropFilterV2"(%arg19, %arg16, %arg20) <{data_format = "NCDHW", dilations = [1, 1, 1, 1, 1], padding = "SAME", strides = [1, 1, 1, 2, 3]}> :
  %conv3dbackpropfilterv2 = "tf.Conv3DBackpropFilterV2"(%a19, %a16, %a20) {dilations = [1, 1, 1, 1, 1], data_format = "NCDHW", padding = "SAME", strides = [1, 1, 1, 2, 3]} : (tensor<2x9x3x1x3xf32>, tensor<5xi32>, tensor<2x3x3x1x1xf32>) -> tensor<2x1x1x3x3xf32>
  return
}

// CHECK-LABEL: @elementwise(
func.func @elementwise(%a0: tensor<2x3xf32>, %a1: tensor<2x3xi1>, %a2: tensor<2x3xbf16>) {
  // CHECK-NEXT: %0 = "tf.Relu"(%arg0) :
  %relu = "tf.Relu"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %1 = "tf.Relu6"(%arg0) :
  %relu6 = "tf.Relu6"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %2 = "tf.Elu"(%arg0) :
  %elu = "tf.Elu"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %3 = "tf.Selu"(%arg0) :
  %selu = "tf.Selu"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %4 = "tf.Sigmoid"(%arg0) :
  %sigmoid = "tf.Sigmoid"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %5 = "tf.Softplus"(%arg0) :
  %softplus = "tf.Softplus"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %6 = "tf.Softsign"(%arg0) :
  %softsign = "tf.Softsign"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %7 = "tf.Tanh"(%arg0) :
  %tanh = "tf.Tanh"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %8 = "tf.Abs"(%arg0) :
  %abs = "tf.Abs"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %9 = "tf.Ceil"(%arg0) :
  %ceil = "tf.Ceil"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %10 = "tf.Cos"(%arg0) :
  %cos = "tf.Cos"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %11 = "tf.Erf"(%arg0) :
  %erf = "tf.Erf"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %12 = "tf.Erfc"(%arg0) :
  %erfc = "tf.Erfc"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %13 = "tf.Exp"(%arg0) :
  %exp = "tf.Exp"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %14 = "tf.Expm1"(%arg0) :
  %expm1 = "tf.Expm1"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %15 = "tf.Floor"(%arg0) :
  %floor = "tf.Floor"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %16 = "tf.Log"(%arg0) :
  %log = "tf.Log"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %17 = "tf.Log1p"(%arg0) :
  %log1p = "tf.Log1p"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %18 = "tf.LogicalNot"(%arg1) :
  %logicalnot = "tf.LogicalNot"(%a1) : (tensor<2x3xi1>) -> tensor<2x3xi1>
  // CHECK-NEXT: %19 = "tf.Neg"(%arg0) :
  %neg = "tf.Neg"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %20 = "tf.OnesLike"(%arg0) :
  %oneslike = "tf.OnesLike"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %21 = "tf.Reciprocal"(%arg0) :
  %reciprocal = "tf.Reciprocal"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %22 = "tf.Rint"(%arg0) :
  %rint = "tf.Rint"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %23 = "tf.Round"(%arg0) :
  %round = "tf.Round"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %24 = "tf.Rsqrt"(%arg0) :
  %rsqrt = "tf.Rsqrt"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %25 = "tf.Sign"(%arg0) :
  %sign = "tf.Sign"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %26 = "tf.Sin"(%arg0) :
  %sin = "tf.Sin"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %27 = "tf.Sqrt"(%arg0) :
  %sqrt = "tf.Sqrt"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %28 = "tf.Square"(%arg0) :
  %square = "tf.Square"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %29 = "tf.ZerosLike"(%arg0) :
  %zeroslike = "tf.ZerosLike"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %30 = "tf.IsFinite"(%arg0) :
  %isfinite = "tf.IsFinite"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xi1>
  // CHECK-NEXT: %31 = "tf.IsInf"(%arg0) :
  %isinf = "tf.IsInf"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xi1>
  // CHECK-NEXT: %32 = "tf.IsNan"(%arg0) :
  %isnan = "tf.IsNan"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xi1>
  // CHECK-NEXT: %33 = "tf.Add"(%arg0, %arg0) :
  %add = "tf.Add"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %34 = "tf.AddV2"(%arg0, %arg0) :
  %addv2 = "tf.AddV2"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %35 = "tf.Sub"(%arg0, %arg0) :
  %sub = "tf.Sub"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %36 = "tf.Mul"(%arg0, %arg0) :
  %mul = "tf.Mul"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %37 = "tf.MulNoNan"(%arg0, %arg0) :
  %mulnonan = "tf.MulNoNan"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %38 = "tf.Div"(%arg0, %arg0) :
  %div = "tf.Div"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %39 = "tf.RealDiv"(%arg0, %arg0) :
  %realdiv = "tf.RealDiv"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %40 = "tf.DivNoNan"(%arg0, %arg0) :
  %divnonan = "tf.DivNoNan"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %41 = "tf.FloorDiv"(%arg0, %arg0) :
  %floordiv = "tf.FloorDiv"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %42 = "tf.FloorMod"(%arg0, %arg0) :
  %floormod = "tf.FloorMod"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %43 = "tf.Maximum"(%arg0, %arg0) :
  %maximum = "tf.Maximum"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %44 = "tf.Minimum"(%arg0, %arg0) :
  %minimum = "tf.Minimum"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %45 = "tf.Pow"(%arg0, %arg0) :
  %pow = "tf.Pow"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %46 = "tf.SquaredDifference"(%arg0, %arg0) :
  %squareddifference = "tf.SquaredDifference"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %47 = "tf.LogicalAnd"(%arg1, %arg1) :
  %logicaland = "tf.LogicalAnd"(%a1, %a1) : (tensor<2x3xi1>, tensor<2x3xi1>) -> tensor<2x3xi1>
  // CHECK-NEXT: %48 = "tf.LogicalOr"(%arg1, %arg1) :
  %logicalor = "tf.LogicalOr"(%a1, %a1) : (tensor<2x3xi1>, tensor<2x3xi1>) -> tensor<2x3xi1>
  // CHECK-NEXT: %49 = "tf.Greater"(%arg0, %arg0) :
  %greater = "tf.Greater"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xi1>
  // CHECK-NEXT: %50 = "tf.GreaterEqual"(%arg0, %arg0) :
  %greaterequal = "tf.GreaterEqual"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xi1>
  // CHECK-NEXT: %51 = "tf.Less"(%arg0, %arg0) :
  %less = "tf.Less"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xi1>
  // CHECK-NEXT: %52 = "tf.LessEqual"(%arg0, %arg0) :
  %lessequal = "tf.LessEqual"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xi1>
  // CHECK-NEXT: %53 = "tf.LeakyRelu"(%arg0) <{alpha = -5.000000e-01 : f32}> :
  %leakyrelu = "tf.LeakyRelu"(%a0) {alpha = -5.000000e-01 : f32} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %54 = "tf.Identity"(%arg0) :
  %identity = "tf.Identity"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %55 = "tf.StopGradient"(%arg0) :
  %stopgradient = "tf.StopGradient"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %56 = "tf.Snapshot"(%arg0) :
  %snapshot = "tf.Snapshot"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %57 = "tf.PreventGradient"(%arg0) :
  %preventgradient = "tf.PreventGradient"(%a0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %58 = "tf.CheckNumerics"(%arg0) <{message = "checked"}> :
  %checknumerics = "tf.CheckNumerics"(%a0) {message = "checked"} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %59:3 = "tf.IdentityN"(%arg0, %arg2, %arg2) :
  %identityn:3 = "tf.IdentityN"(%a0, %a2, %a2) : (tensor<2x3xf32>, tensor<2x3xbf16>, tensor<2x3xbf16>) -> (tensor<2x3xf32>, tensor<2x3xbf16>, tensor<2x3xbf16>)
  // CHECK-NEXT: %60 = "tf.Cast"(%arg0) <{Truncate = false}> :
  %cast = "tf.Cast"(%a0) {Truncate = false} : (tensor<2x3xf32>) -> tensor<2x3xf16>
  // CHECK-NEXT: %61 = "tf.AddN"(%arg0, %arg0, %arg0) :
  %addn = "tf.AddN"(%a0, %a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// CHECK-LABEL: @image(
func.func @image(%a0: tensor<2x1x5x2xf32>, %a1: tensor<2xi32>, %a2: tensor<1x4x5x3xf32>, %a3: tensor<2x4x1x1xf32>, %a4: tensor<2x5x6x2xf32>, %a5: tensor<1x9x1x3xf32>, %a6: tensor<1x4x2x3xf32>, %a7: tensor<2x8x2x2xf32>, %a8: tensor<1x2x3x4xf32>, %a9: tensor<2x2x2x6xf32>, %a10: tensor<1x2xf32>, %a11: tensor<1xi32>, %a12: tensor<1x2xi32>, %a13: tensor<6x3xf32>, %a14: tensor<1xi64>, %a15: tensor<1x2xi64>) {
  // CHECK-NEXT: %0 = "tf.ResizeBilinear"(%arg0, %arg1) <{align_corners = true}> :
  %resizebilinear = "tf.ResizeBilinear"(%a0, %a1) {align_corners = true} : (tensor<2x1x5x2xf32>, tensor<2xi32>) -> tensor<2x4x8x2xf32>
  // CHECK-NEXT: %1 = "tf.ResizeBicubic"(%arg2, %arg1) {align_corners = true} :
  %resizebicubic = "tf.ResizeBicubic"(%a2, %a1) {align_corners = true} : (tensor<1x4x5x3xf32>, tensor<2xi32>) -> tensor<1x1x4x3xf32>
  // CHECK-NEXT: %2 = "tf.ResizeArea"(%arg3, %arg1) {align_corners = true} :
  %resizearea = "tf.ResizeArea"(%a3, %a1) {align_corners = true} : (tensor<2x4x1x1xf32>, tensor<2xi32>) -> tensor<2x3x1x1xf32>
  // CHECK-NEXT: %3 = "tf.ResizeNearestNeighbor"(%arg4, %arg1) <{align_corners = true}> :
  %resizenearestneighbor = "tf.ResizeNearestNeighbor"(%a4, %a1) {align_corners = true} : (tensor<2x5x6x2xf32>, tensor<2xi32>) -> tensor<2x3x2x2xf32>
  // CHECK-NEXT: %4 = "tf.ResizeBilinearGrad"(%arg5, %arg6) <{align_corners = true}> :
  %resizebilineargrad = "tf.ResizeBilinearGrad"(%a5, %a6) {align_corners = true} : (tensor<1x9x1x3xf32>, tensor<1x4x2x3xf32>) -> tensor<1x4x2x3xf32>
  // CHECK-NEXT: %5 = "tf.ResizeNearestNeighborGrad"(%arg7, %arg1) <{align_corners = true}> :
  %resizenearestneighborgrad = "tf.ResizeNearestNeighborGrad"(%a7, %a1) {align_corners = true} : (tensor<2x8x2x2xf32>, tensor<2xi32>) -> tensor<2x1x1x2xf32>
  // CHECK-NEXT: %6 = "tf.DepthToSpace"(%arg8) <{block_size = 2 : i64, data_format = "NHWC"}> :
  %depthtospace = "tf.DepthToSpace"(%a8) {block_size = 2, data_format = "NHWC"} : (tensor<1x2x3x4xf32>) -> tensor<1x4x6x1xf32>
  // CHECK-NEXT: %7 = "tf.SpaceToDepth"(%arg9) <{block_size = 2 : i64, data_format = "NCHW"}> :
  %spacetodepth = "tf.SpaceToDepth"(%a9) {block_size = 2, data_format = "NCHW"} : (tensor<2x2x2x6xf32>) -> tensor<2x8x1x3xf32>
  // CHECK-NEXT: %8 = "tf.SpaceToBatchND"(%arg10, %arg11, %arg12) :
  %spacetobatchnd = "tf.SpaceToBatchND"(%a10, %a11, %a12) : (tensor<1x2xf32>, tensor<1xi32>, tensor<1x2xi32>) -> tensor<2x2xf32>
  // CHECK-NEXT: %9 = "tf.BatchToSpaceND"(%arg13, %arg14, %arg15) :
  %batchtospacend = "tf.BatchToSpaceND"(%a13, %a14, %a15) : (tensor<6x3xf32>, tensor<1xi64>, tensor<1x2xi64>) -> tensor<2x8xf32>
  return
}

// CHECK-LABEL: @joining(
func.func @joining(%a0: tensor<1xf32>, %a1: tensor<i64>, %a2: tensor<4xf32>, %a3: tensor<i32>, %a4: tensor<2xf32>, %a5: tensor<1xi64>, %a6: tensor<1x2xf32>) {
  // CHECK-NEXT: %0 = "tf.ConcatV2"(%arg0, %arg0, %arg1) :
  %concatv2 = "tf.ConcatV2"(%a0, %a0, %a1) : (tensor<1xf32>, tensor<1xf32>, tensor<i64>) -> tensor<2xf32>
  // CHECK-NEXT: %1 = "tf.Pack"(%arg2) <{axis = -1 : i64}> :
  %pack = "tf.Pack"(%a2) {axis = -1} : (tensor<4xf32>) -> tensor<4x1xf32>
  // CHECK-NEXT: %2 = "tf.Split"(%arg3, %arg0) :
  %split = "tf.Split"(%a3, %a0) : (tensor<i32>, tensor<1xf32>) -> tensor<1xf32>
  // CHECK-NEXT: %3 = "tf.SplitV"(%arg4, %arg5, %arg3) :
  %splitv = "tf.SplitV"(%a4, %a5, %a3) : (tensor<2xf32>, tensor<1xi64>, tensor<i32>) -> tensor<2xf32>
  // CHECK-NEXT: %4 = "tf.Unpack"(%arg6) <{axis = 0 : i64}> :
  %unpack = "tf.Unpack"(%a6) {axis = 0} : (tensor<1x2xf32>) -> tensor<2xf32>
  return
}

// CHECK-LABEL: @linear(
func.func @linear(%a0: tensor<4x4xf32>, %a1: tensor<1x4xf32>, %a2: tensor<4x3xf32>, %a3: tensor<3x2xf32>, %a4: tensor<1x1xf32>, %a5: tensor<2x1xf32>, %a6: tensor<3x3xf32>) {
  // CHECK-NEXT: %0 = "tf.MatMul"(%arg0, %arg1) <{transpose_a = true, transpose_b = true}> :
  %matmul = "tf.MatMul"(%a0, %a1) {transpose_a = true, transpose_b = true} : (tensor<4x4xf32>, tensor<1x4xf32>) -> tensor<4x1xf32>
  // CHECK-NEXT: %1 = "tf.BatchMatMul"(%arg2, %arg0) <{adj_x = true, adj_y = true}> :
  %batchmatmul = "tf.BatchMatMul"(%a2, %a0) {adj_x = true, adj_y = true} : (tensor<4x3xf32>, tensor<4x4xf32>) -> tensor<3x4xf32>
  // CHECK-NEXT: %2 = "tf.BatchMatMulV2"(%arg3, %arg2) <{adj_x = true, adj_y = true}> :
  %batchmatmulv2 = "tf.BatchMatMulV2"(%a3, %a2) {adj_x = true, adj_y = true} : (tensor<3x2xf32>, tensor<4x3xf32>) -> tensor<2x4xf32>
  // CHECK-NEXT: %3 = "tf.BatchMatMulV3"(%arg4, %arg5) <{adj_x = true, adj_y = true}> :
  %batchmatmulv3 = "tf.BatchMatMulV3"(%a4, %a5) {adj_x = true, adj_y = true} : (tensor<1x1xf32>, tensor<2x1xf32>) -> tensor<1x2xf32>
  // CHECK-NEXT: %4 = "tf.Einsum"(%arg6) <{equation = "aa->a"}> :
  %einsum = "tf.Einsum"(%a6) {equation = "aa->a"} : (tensor<3x3xf32>) -> tensor<3xf32>
  return
}

// CHECK-LABEL: @normalization(
func.func @normalization(%a0: tensor<4x3xf32>, %a1: tensor<3xf32>, %a2: tensor<3x2xf32>, %a3: tensor<3x2x1x2xf32>, %a4: tensor<2xf32>, %a5: tensor<3x3x3x2xf32>, %a6: tensor<3x1x1x3xf32>, %a7: tensor<2x1x1x3xf32>, %a8: tensor<1xf32>, %a9: tensor<3x1x3x3xf32>, %a10: tensor<3x2x3x1xf32>, %a11: tensor<f32>, %a12: tensor<4x3x4x3xf32>) {
  // CHECK-NEXT: %0 = "tf.BiasAdd"(%arg0, %arg1) <{data_format = "NHWC"}> :
  %biasadd = "tf.BiasAdd"(%a0, %a1) {data_format = "NHWC"} : (tensor<4x3xf32>, tensor<3xf32>) -> tensor<4x3xf32>
  // CHECK-NEXT: %1 = "tf.BiasAddGrad"(%arg2) <{data_format = "NHWC"}> :
  %biasaddgrad = "tf.BiasAddGrad"(%a2) {data_format = "NHWC"} : (tensor<3x2xf32>) -> tensor<2xf32>
  // CHECK-NEXT: %y, %batch_mean, %batch_variance, %reserve_space_1, %reserve_space_2 = "tf.FusedBatchNorm"(%arg3, %arg4, %arg4, %arg4, %arg4) <{data_format = "NCHW", epsilon = 1.250000e-01 : f32, exponential_avg_factor = 2.500000e-01 : f32, is_training = true}> :
  %fusedbatchnorm:5 = "tf.FusedBatchNorm"(%a3, %a4, %a4, %a4, %a4) {exponential_avg_factor = 2.500000e-01 : f32, data_format = "NCHW", is_training = true, epsilon = 1.250000e-01 : f32} : (tensor<3x2x1x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<3x2x1x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<*xf32>, tensor<*xf32>)
  // CHECK-NEXT: %y_0, %batch_mean_1, %batch_variance_2, %reserve_space_1_3, %reserve_space_2_4 = "tf.FusedBatchNormV2"(%arg5, %arg1, %arg1, %arg1, %arg1) <{data_format = "NCHW", epsilon = 1.250000e-01 : f32, exponential_avg_factor = 2.500000e-01 : f32, is_training = true}> :
  %fusedbatchnormv2:5 = "tf.FusedBatchNormV2"(%a5, %a1, %a1, %a1, %a1) {exponential_avg_factor = 2.500000e-01 : f32, data_format = "NCHW", is_training = true, epsilon = 1.250000e-01 : f32} : (tensor<3x3x3x2xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<3x3x3x2xf32>, tensor<3xf32>, tensor<3xf32>, tensor<*xf32>, tensor<*xf32>)
  // CHECK-NEXT: %y_5, %batch_mean_6, %batch_variance_7, %reserve_space_1_8, %reserve_space_2_9, %reserve_space_3 = "tf.FusedBatchNormV3"(%arg6, %arg1, %arg1, %arg1, %arg1) <{data_format = "NHWC", epsilon = 1.250000e-01 : f32, exponential_avg_factor = 2.500000e-01 : f32, is_training = false}> :
  %fusedbatchnormv3:6 = "tf.FusedBatchNormV3"(%a6, %a1, %a1, %a1, %a1) {exponential_avg_factor = 2.500000e-01 : f32, data_format = "NHWC", is_training = false, epsilon = 1.250000e-01 : f32} : (tensor<3x1x1x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<3x1x1x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>)
  // CHECK-NEXT: %x_backprop, %scale_backprop, %offset_backprop, %reserve_space_3_10, %reserve_space_4 = "tf.FusedBatchNormGrad"(%arg7, %arg7, %arg8, %arg8, %arg8) <{data_format = "NCHW", epsilon = 1.250000e-01 : f32, is_training = true}> :
  %fusedbatchnormgrad:5 = "tf.FusedBatchNormGrad"(%a7, %a7, %a8, %a8, %a8) {data_format = "NCHW", is_training = true, epsilon = 1.250000e-01 : f32} : (tensor<2x1x1x3xf32>, tensor<2x1x1x3xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> (tensor<2x1x1x3xf32>, tensor<1xf32>, tensor<1xf32>, tensor<*xf32>, tensor<*xf32>)
  // CHECK-NEXT: %x_backprop_11, %scale_backprop_12, %offset_backprop_13, %reserve_space_3_14, %reserve_space_4_15 = "tf.FusedBatchNormGradV2"(%arg9, %arg9, %arg1, %arg1, %arg1) <{data_format = "NHWC", epsilon = 1.250000e-01 : f32, is_training = true}> :
  %fusedbatchnormgradv2:5 = "tf.FusedBatchNormGradV2"(%a9, %a9, %a1, %a1, %a1) {data_format = "NHWC", is_training = true, epsilon = 1.250000e-01 : f32} : (tensor<3x1x3x3xf32>, tensor<3x1x3x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<3x1x3x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<*xf32>, tensor<*xf32>)
  // CHECK-NEXT: %x_backprop_16, %scale_backprop_17, %offset_backprop_18, %reserve_space_4_19, %reserve_space_5 = "tf.FusedBatchNormGradV3"(%arg10, %arg10, %arg8, %arg8, %arg8, %arg11) <{data_format = "NHWC", epsilon = 1.250000e-01 : f32, is_training = true}> :
  %fusedbatchnormgradv3:5 = "tf.FusedBatchNormGradV3"(%a10, %a10, %a8, %a8, %a8, %a11) {data_format = "NHWC", is_training = true, epsilon = 1.250000e-01 : f32} : (tensor<3x2x3x1xf32>, tensor<3x2x3x1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<f32>) -> (tensor<3x2x3x1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<*xf32>, tensor<*xf32>)
  // CHECK-NEXT: %2 = "tf.LRN"(%arg12) <{alpha = 1.250000e-01 : f32, beta = 7.500000e-01 : f32, bias = 2.000000e+00 : f32, depth_radius = 2 : i64}> :
  %lrn = "tf.LRN"(%a12) {alpha = 1.250000e-01 : f32, beta = 7.500000e-01 : f32, bias = 2.000000e+00 : f32, depth_radius = 2} : (tensor<4x3x4x3xf32>) -> tensor<4x3x4x3xf32>
  return
}

// CHECK-LABEL: @pooling(
func.func @pooling(%a0: tensor<1x6x2x3xf32>, %a1: tensor<2x1x3x1xf32>, %a2: tensor<4xi32>, %a3: tensor<1x1x1x2xf32>, %a4: tensor<1x1x1x1xf32>, %a5: tensor<2x2x3x2xf32>, %a6: tensor<2x2x2x3x3xf32>, %a7: tensor<2x2x2x1x4xf32>, %a8: tensor<2x2x1x1x4xf32>, %a9: tensor<1x2x3x4x4xf32>, %a10: tensor<5xi32>, %a11: tensor<1x1x1x2x1xf32>) {
  // CHECK-NEXT: %0 = "tf.MaxPool"(%arg0) <{data_format = "NHWC", explicit_paddings = [0, 0, 1, 0, 0, 0, 0, 0], ksize = [1, 2, 2, 1], padding = "EXPLICIT", strides = [1, 3, 1, 1]}> :
  %maxpool = "tf.MaxPool"(%a0) {data_format = "NHWC", padding = "EXPLICIT", strides = [1, 3, 1, 1], explicit_paddings = [0, 0, 1, 0, 0, 0, 0, 0], ksize = [1, 2, 2, 1]} : (tensor<1x6x2x3xf32>) -> tensor<1x2x1x3xf32>
  // CHECK-NEXT: %1 = "tf.MaxPoolV2"(%arg1, %arg2, %arg2) <{data_format = "NHWC", padding = "SAME"}> :
  %maxpoolv2 = "tf.MaxPoolV2"(%a1, %a2, %a2) {data_format = "NHWC", padding = "SAME"} : (tensor<2x1x3x1xf32>, tensor<4xi32>, tensor<4xi32>) -> tensor<2x1x2x1xf32>
  // CHECK-NEXT: %2 = "tf.MaxPoolGrad"(%arg3, %arg3, %arg3) <{data_format = "NHWC", explicit_paddings = [0, 0, 1, 0, 1, 1, 0, 0], ksize = [1, 2, 2, 1], padding = "EXPLICIT", strides = [1, 3, 2, 1]}> :
  %maxpoolgrad = "tf.MaxPoolGrad"(%a3, %a3, %a3) {data_format = "NHWC", padding = "EXPLICIT", strides = [1, 3, 2, 1], explicit_paddings = [0, 0, 1, 0, 1, 1, 0, 0], ksize = [1, 2, 2, 1]} : (tensor<1x1x1x2xf32>, tensor<1x1x1x2xf32>, tensor<1x1x1x2xf32>) -> tensor<1x1x1x2xf32>
  // CHECK-NEXT: %3 = "tf.AvgPool"(%arg4) <{data_format = "NCHW", ksize = [1, 1, 3, 1], padding = "SAME", strides = [1, 1, 3, 2]}> :
  %avgpool = "tf.AvgPool"(%a4) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 3, 2], ksize = [1, 1, 3, 1]} : (tensor<1x1x1x1xf32>) -> tensor<1x1x1x1xf32>
  // CHECK-NEXT: %4 = "tf.AvgPoolGrad"(%arg2, %arg5) <{data_format = "NCHW", ksize = [1, 1, 2, 1], padding = "SAME", strides = [1, 1, 2, 2]}> :
  %avgpoolgrad = "tf.AvgPoolGrad"(%a2, %a5) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 2, 2], ksize = [1, 1, 2, 1]} : (tensor<4xi32>, tensor<2x2x3x2xf32>) -> tensor<2x2x5x3xf32>
  // CHECK-NEXT: %5 = "tf.MaxPool3D"(%arg6) <{data_format = "NDHWC", ksize = [1, 1, 1, 1, 1], padding = "SAME", strides = [1, 1, 1, 3, 1]}> :
  %maxpool3d = "tf.MaxPool3D"(%a6) {data_format = "NDHWC", padding = "SAME", strides = [1, 1, 1, 3, 1], ksize = [1, 1, 1, 1, 1]} : (tensor<2x2x2x3x3xf32>) -> tensor<2x2x2x1x3xf32>
  // CHECK-NEXT: %6 = "tf.MaxPool3DGrad"(%arg7, %arg8, %arg8) <{data_format = "NCDHW", ksize = [1, 1, 1, 1, 1], padding = "SAME", strides = [1, 1, 2, 1, 1]}> :
  %maxpool3dgrad = "tf.MaxPool3DGrad"(%a7, %a8, %a8) {data_format = "NCDHW", padding = "SAME", strides = [1, 1, 2, 1, 1], ksize = [1, 1, 1, 1, 1]} : (tensor<2x2x2x1x4xf32>, tensor<2x2x1x1x4xf32>, tensor<2x2x1x1x4xf32>) -> tensor<2x2x2x1x4xf32>
  // CHECK-NEXT: %7 = "tf.AvgPool3D"(%arg9) <{data_format = "NCDHW", ksize = [1, 1, 2, 2, 2], padding = "SAME", strides = [1, 1, 3, 3, 2]}> :
  %avgpool3d = "tf.AvgPool3D"(%a9) {data_format = "NCDHW", padding = "SAME", strides = [1, 1, 3, 3, 2], ksize = [1, 1, 2, 2, 2]} : (tensor<1x2x3x4x4xf32>) -> tensor<1x2x1x2x2xf32>
  // CHECK-NEXT: %8 = "tf.AvgPool3DGrad"(%arg10, %arg11) <{data_format = "NCDHW", ksize = [1, 1, 2, 1, 2], padding = "SAME", strides = [1, 1, 3, 1, 3]}> :
  %avgpool3dgrad = "tf.AvgPool3DGrad"(%a10, %a11) {data_format = "NCDHW", padding = "SAME", strides = [1, 1, 3, 1, 3], ksize = [1, 1, 2, 1, 2]} : (tensor<5xi32>, tensor<1x1x1x2x1xf32>) -> tensor<1x1x1x2x1xf32>
  return
}

// CHECK-LABEL: @reductions(
func.func @reductions(%a0: tensor<1xf32>, %a1: tensor<i64>, %a2: tensor<1x4xf32>, %a3: tensor<2xf32>, %a4: tensor<4xf32>, %a5: tensor<3xf32>, %a6: tensor<0xi32>, %a7: tensor<1xi1>, %a8: tensor<4xi1>, %a9: tensor<i32>, %a10: tensor<5xf32>, %a11: tensor<1x2xf32>, %a12: tensor<1xi32>) {
  // CHECK-NEXT: %0 = "tf.Sum"(%arg0, %arg1) <{keep_dims = false}> :
  %sum = "tf.Sum"(%a0, %a1) {keep_dims = false} : (tensor<1xf32>, tensor<i64>) -> tensor<f32>
  // CHECK-NEXT: %1 = "tf.Mean"(%arg2, %arg1) <{keep_dims = false}> :
  %mean = "tf.Mean"(%a2, %a1) {keep_dims = false} : (tensor<1x4xf32>, tensor<i64>) -> tensor<1xf32>
  // CHECK-NEXT: %2 = "tf.Prod"(%arg3, %arg1) <{keep_dims = false}> :
  %prod = "tf.Prod"(%a3, %a1) {keep_dims = false} : (tensor<2xf32>, tensor<i64>) -> tensor<f32>
  // CHECK-NEXT: %3 = "tf.Max"(%arg4, %arg1) <{keep_dims = true}> :
  %max = "tf.Max"(%a4, %a1) {keep_dims = true} : (tensor<4xf32>, tensor<i64>) -> tensor<1xf32>
  // CHECK-NEXT: %4 = "tf.Min"(%arg5, %arg6) <{keep_dims = true}> :
  %min = "tf.Min"(%a5, %a6) {keep_dims = true} : (tensor<3xf32>, tensor<0xi32>) -> tensor<3xf32>
  // CHECK-NEXT: %5 = "tf.All"(%arg7, %arg1) <{keep_dims = false}> :
  %all = "tf.All"(%a7, %a1) {keep_dims = false} : (tensor<1xi1>, tensor<i64>) -> tensor<i1>
  // CHECK-NEXT: %6 = "tf.Any"(%arg8, %arg9) <{keep_dims = false}> :
  %any = "tf.Any"(%a8, %a9) {keep_dims = false} : (tensor<4xi1>, tensor<i32>) -> tensor<i1>
  // CHECK-NEXT: %7 = "tf.ArgMax"(%arg10, %arg9) :
  %argmax = "tf.ArgMax"(%a10, %a9) : (tensor<5xf32>, tensor<i32>) -> tensor<i64>
  // CHECK-NEXT: %8 = "tf.ArgMin"(%arg5, %arg9) :
  %argmin = "tf.ArgMin"(%a5, %a9) : (tensor<3xf32>, tensor<i32>) -> tensor<i32>
  // CHECK-NEXT: %9 = "tf.Softmax"(%arg0) :
  %softmax = "tf.Softmax"(%a0) : (tensor<1xf32>) -> tensor<1xf32>
  // CHECK-NEXT: %10 = "tf.LogSoftmax"(%arg0) :
  %logsoftmax = "tf.LogSoftmax"(%a0) : (tensor<1xf32>) -> tensor<1xf32>
  // CHECK-NEXT: %loss, %backprop = "tf.SoftmaxCrossEntropyWithLogits"(%arg2, %arg2) :
  %softmaxcrossentropywithlogits:2 = "tf.SoftmaxCrossEntropyWithLogits"(%a2, %a2) : (tensor<1x4xf32>, tensor<1x4xf32>) -> (tensor<1xf32>, tensor<1x4xf32>)
  // CHECK-NEXT: %loss_0, %backprop_1 = "tf.SparseSoftmaxCrossEntropyWithLogits"(%arg11, %arg12) :
  %sparsesoftmaxcrossentropywithlogits:2 = "tf.SparseSoftmaxCrossEntropyWithLogits"(%a11, %a12) : (tensor<1x2xf32>, tensor<1xi32>) -> (tensor<1xf32>, tensor<1x2xf32>)
  // CHECK-NEXT: %11 = "tf.L2Loss"(%arg3) :
  %l2loss = "tf.L2Loss"(%a3) : (tensor<2xf32>) -> tensor<f32>
  return
}

// CHECK-LABEL: @reshaping(
func.func @reshaping(%a0: tensor<3xf32>, %a1: tensor<1xi64>, %a2: tensor<1xf32>, %a3: tensor<i64>, %a4: tensor<4xf32>, %a5: tensor<0xi32>, %a6: tensor<f32>, %a7: tensor<1x2xi32>, %a8: tensor<1x2xi64>) {
  // CHECK-NEXT: %0 = "tf.Transpose"(%arg0, %arg1) :
  %transpose = "tf.Transpose"(%a0, %a1) : (tensor<3xf32>, tensor<1xi64>) -> tensor<3xf32>
  // CHECK-NEXT: %1 = "tf.Reshape"(%arg0, %arg1) :
  %reshape = "tf.Reshape"(%a0, %a1) : (tensor<3xf32>, tensor<1xi64>) -> tensor<3xf32>
  // CHECK-NEXT: %2 = "tf.Squeeze"(%arg2) <{squeeze_dims = []}> :
  %squeeze = "tf.Squeeze"(%a2) {squeeze_dims = []} : (tensor<1xf32>) -> tensor<f32>
  // CHECK-NEXT: %3 = "tf.ExpandDims"(%arg0, %arg3) :
  %expanddims = "tf.ExpandDims"(%a0, %a3) : (tensor<3xf32>, tensor<i64>) -> tensor<3x1xf32>
  // CHECK-NEXT: %4 = "tf.EnsureShape"(%arg4) <{shape = #tf_type.shape<*>}> :
  %ensureshape = "tf.EnsureShape"(%a4) {shape = #tf_type.shape<*>} : (tensor<4xf32>) -> tensor<4xf32>
  // CHECK-NEXT: %5 = "tf.ReverseV2"(%arg4, %arg5) :
  %reversev2 = "tf.ReverseV2"(%a4, %a5) : (tensor<4xf32>, tensor<0xi32>) -> tensor<4xf32>
  // CHECK-NEXT: %6 = "tf.Tile"(%arg4, %arg1) :
  %tile = "tf.Tile"(%a4, %a1) : (tensor<4xf32>, tensor<1xi64>) -> tensor<8xf32>
  // CHECK-NEXT: %7 = "tf.BroadcastTo"(%arg0, %arg1) :
  %broadcastto = "tf.BroadcastTo"(%a0, %a1) : (tensor<3xf32>, tensor<1xi64>) -> tensor<3xf32>
  // CHECK-NEXT: %8 = "tf.Fill"(%arg5, %arg6) :
  %fill = "tf.Fill"(%a5, %a6) : (tensor<0xi32>, tensor<f32>) -> tensor<f32>
  // CHECK-NEXT: %9 = "tf.Pad"(%arg4, %arg7) :
  %pad = "tf.Pad"(%a4, %a7) : (tensor<4xf32>, tensor<1x2xi32>) -> tensor<7xf32>
  // CHECK-NEXT: %10 = "tf.PadV2"(%arg2, %arg8, %arg6) :
  %padv2 = "tf.PadV2"(%a2, %a8, %a6) : (tensor<1xf32>, tensor<1x2xi64>, tensor<f32>) -> tensor<4xf32>
  // CHECK-NEXT: %11 = "tf.MirrorPad"(%arg4, %arg8) <{mode = "REFLECT"}> :
  %mirrorpad = "tf.MirrorPad"(%a4, %a8) {mode = "REFLECT"} : (tensor<4xf32>, tensor<1x2xi64>) -> tensor<7xf32>
  return
}

// CHECK-LABEL: @selection(
func.func @selection(%a0: tensor<2x3xf32>, %a1: tensor<2x3xi1>) {
  // CHECK-NEXT: %0 = "tf.Equal"(%arg0, %arg0) :
  %equal = "tf.Equal"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xi1>
  // CHECK-NEXT: %1 = "tf.NotEqual"(%arg0, %arg0) :
  %notequal = "tf.NotEqual"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xi1>
  // CHECK-NEXT: %2 = "tf.ClipByValue"(%arg0, %arg0, %arg0) :
  %clipbyvalue = "tf.ClipByValue"(%a0, %a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %3 = "tf.SelectV2"(%arg1, %arg0, %arg0) :
  %selectv2 = "tf.SelectV2"(%a1, %a0, %a0) : (tensor<2x3xi1>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %4 = "tf.Select"(%arg1, %arg0, %arg0) :
  %select = "tf.Select"(%a1, %a0, %a0) : (tensor<2x3xi1>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// CHECK-LABEL: @sizes(
func.func @sizes(%a0: tensor<4xf32>, %a1: tensor<2xf32>, %a2: tensor<f32>, %a3: tensor<4xi32>, %a4: tensor<0xi32>) {
  // CHECK-NEXT: %0 = "tf.Shape"(%arg0) :
  %shape = "tf.Shape"(%a0) : (tensor<4xf32>) -> tensor<1xi32>
  // CHECK-NEXT: %1 = "tf.ShapeN"(%arg0) :
  %shapen = "tf.ShapeN"(%a0) : (tensor<4xf32>) -> tensor<1xi32>
  // CHECK-NEXT: %2 = "tf.Size"(%arg1) :
  %size = "tf.Size"(%a1) : (tensor<2xf32>) -> tensor<i32>
  // CHECK-NEXT: %3 = "tf.Rank"(%arg0) :
  %rank = "tf.Rank"(%a0) : (tensor<4xf32>) -> tensor<i32>
  // CHECK-NEXT: %4 = "tf.Range"(%arg2, %arg2, %arg2) :
  %range = "tf.Range"(%a2, %a2, %a2) : (tensor<f32>, tensor<f32>, tensor<f32>) -> tensor<1xf32>
  // CHECK-NEXT: %5 = "tf.DataFormatVecPermute"(%arg3) <{dst_format = "NHWC", src_format = "WHNC"}> :
  %dataformatvecpermute = "tf.DataFormatVecPermute"(%a3) {src_format = "WHNC", dst_format = "NHWC"} : (tensor<4xi32>) -> tensor<4xi32>
  // CHECK-NEXT: %r0, %r1 = "tf.BroadcastGradientArgs"(%arg4, %arg4) :
  %broadcastgradientargs:2 = "tf.BroadcastGradientArgs"(%a4, %a4) : (tensor<0xi32>, tensor<0xi32>) -> (tensor<0xi32>, tensor<0xi32>)
  // CHECK-NEXT: %6:2 = "tf.ConcatOffset"(%3, %arg3, %arg3) :
  %concatoffset:2 = "tf.ConcatOffset"(%rank, %a3, %a3) : (tensor<i32>, tensor<4xi32>, tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>)
  return
}

// CHECK-LABEL: @slicing(
func.func @slicing(%a0: tensor<4xf32>, %a1: tensor<1xi64>, %a2: tensor<5xf32>, %a3: tensor<2xf32>, %a4: tensor<i64>, %a5: tensor<i32>, %a6: tensor<4xi64>, %a7: tensor<f32>) {
  // CHECK-NEXT: %0 = "tf.Slice"(%arg0, %arg1, %arg1) :
  %slice = "tf.Slice"(%a0, %a1, %a1) : (tensor<4xf32>, tensor<1xi64>, tensor<1xi64>) -> tensor<1xf32>
  // CHECK-NEXT: %1 = "tf.StridedSlice"(%arg2, %arg1, %arg1, %arg1) <{begin_mask = 0 : i64, ellipsis_mask = 0 : i64, end_mask = 0 : i64, new_axis_mask = 0 : i64, shrink_axis_mask = 1 : i64}> :
  %stridedslice = "tf.StridedSlice"(%a2, %a1, %a1, %a1) {begin_mask = 0, end_mask = 0, ellipsis_mask = 0, new_axis_mask = 0, shrink_axis_mask = 1} : (tensor<5xf32>, tensor<1xi64>, tensor<1xi64>, tensor<1xi64>) -> tensor<f32>
  // CHECK-NEXT: %2 = "tf.GatherV2"(%arg3, %arg4, %arg4) <{batch_dims = 0 : i64}> :
  %gatherv2 = "tf.GatherV2"(%a3, %a4, %a4) {batch_dims = 0} : (tensor<2xf32>, tensor<i64>, tensor<i64>) -> tensor<f32>
  // CHECK-NEXT: %3 = "tf.Gather"(%arg3, %arg5) :
  %gather = "tf.Gather"(%a3, %a5) : (tensor<2xf32>, tensor<i32>) -> tensor<f32>
  // CHECK-NEXT: %4 = "tf.OneHot"(%arg6, %arg5, %arg7, %arg7) <{axis = 0 : i64}> :
  %onehot = "tf.OneHot"(%a6, %a5, %a7, %a7) {axis = 0} : (tensor<4xi64>, tensor<i32>, tensor<f32>, tensor<f32>) -> tensor<4x4xf32>
  // CHECK-NEXT: %5 = "tf.StridedSliceGrad"(%arg1, %arg1, %arg1, %arg1, %arg3) <{begin_mask = 1 : i64}> :
  %stridedslicegrad = "tf.StridedSliceGrad"(%a1, %a1, %a1, %a1, %a3) {begin_mask = 1} : (tensor<1xi64>, tensor<1xi64>, tensor<1xi64>, tensor<1xi64>, tensor<2xf32>) -> tensor<5xf32>
  return
}

// CHECK-LABEL: @activation_gradients(
func.func @activation_gradients(%a0: tensor<2x3xf32>) {
  // CHECK-NEXT: %0 = "tf.ReluGrad"(%arg0, %arg0) :
  %relugrad = "tf.ReluGrad"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %1 = "tf.Relu6Grad"(%arg0, %arg0) :
  %relu6grad = "tf.Relu6Grad"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %2 = "tf.EluGrad"(%arg0, %arg0) :
  %elugrad = "tf.EluGrad"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %3 = "tf.SeluGrad"(%arg0, %arg0) :
  %selugrad = "tf.SeluGrad"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %4 = "tf.SoftplusGrad"(%arg0, %arg0) :
  %softplusgrad = "tf.SoftplusGrad"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %5 = "tf.SoftsignGrad"(%arg0, %arg0) :
  %softsigngrad = "tf.SoftsignGrad"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %6 = "tf.ReciprocalGrad"(%arg0, %arg0) :
  %reciprocalgrad = "tf.ReciprocalGrad"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %7 = "tf.RsqrtGrad"(%arg0, %arg0) :
  %rsqrtgrad = "tf.RsqrtGrad"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %8 = "tf.SigmoidGrad"(%arg0, %arg0) :
  %sigmoidgrad = "tf.SigmoidGrad"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %9 = "tf.SqrtGrad"(%arg0, %arg0) :
  %sqrtgrad = "tf.SqrtGrad"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %10 = "tf.TanhGrad"(%arg0, %arg0) :
  %tanhgrad = "tf.TanhGrad"(%a0, %a0) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %11 = "tf.LeakyReluGrad"(%arg0, %arg0) <{alpha = -5.000000e-01 : f32}> :
  %leakyrelugrad = "tf.LeakyReluGrad"(%a0, %a0) {alpha = -5.000000e-01 : f32} : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// CHECK-LABEL: @constants(
func.func @constants() {
  // CHECK-NEXT: %cst = "tf.Const"() <{value = dense<[1, 2]> : tensor<2xi32>}> :
  %const = "tf.Const"() {value = dense<[1, 2]> : tensor<2xi32>} : () -> tensor<2xi32>
  return
}

func.func private @negate(tensor<3xf32>) -> tensor<3xf32>
