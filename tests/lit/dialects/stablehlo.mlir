// RUN: conv-opt %s | filecheck %s
// RUN: conv-opt %s -mlir-print-op-generic | conv-opt | filecheck %s

// Every op but the convolution. Other tests run each function, which takes one 2x3 tensor.

// CHECK-LABEL: func.func @movement(
// CHECK-NEXT: %cst = stablehlo.constant dense<5.000000e-01> : tensor<f32>
// CHECK-NEXT: %0 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
// CHECK-NEXT: %1 = stablehlo.pad %0, %cst, low = [1, -1], high = [0, 1], interior = [0, 1] : (tensor<3x2xf32>, tensor<f32>) -> tensor<4x3xf32>
// CHECK-NEXT: %2 = stablehlo.slice %1 [0:4:3, 0:3] : (tensor<4x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %3 = stablehlo.reverse %2, dims = [0] {note = "kept"} : tensor<2x3xf32>
// CHECK-NEXT: %4 = stablehlo.concatenate %3, %arg0, dim = 1 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x6xf32>
// CHECK-NEXT: %5 = stablehlo.reshape %4 : (tensor<2x6xf32>) -> tensor<6x2xf32>
// CHECK-NEXT: %6 = stablehlo.broadcast_in_dim %5, dims = [1, 0] : (tensor<6x2xf32>) -> tensor<2x6x2xf32>
// CHECK-NEXT: %7 = stablehlo.iota dim = 1 : tensor<2x3xi32>
// CHECK-NEXT: %8 = stablehlo.get_dimension_size %arg0, dim = 1 : (tensor<2x3xf32>) -> tensor<i32>
// CHECK-NEXT: %9 = stablehlo.convert %arg0 : (tensor<2x3xf32>) -> tensor<2x3xi32>
// CHECK-NEXT: return %6, %7, %8, %9 : tensor<2x6x2xf32>, tensor<2x3xi32>, tensor<i32>, tensor<2x3xi32>
// CHECK-NEXT: }
func.func @movement(%x: tensor<2x3xf32>) -> (tensor<2x6x2xf32>, tensor<2x3xi32>, tensor<i32>, tensor<2x3xi32>) {
  %zero = stablehlo.constant dense<0.5> : tensor<f32>
  %0 = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = stablehlo.pad %0, %zero, low = [1, -1], high = [0, 1], interior = [0, 1] : (tensor<3x2xf32>, tensor<f32>) -> tensor<4x3xf32>
  %2 = stablehlo.slice %1 [0:4:3, 0:3] : (tensor<4x3xf32>) -> tensor<2x3xf32>
  %3 = stablehlo.reverse %2, dims = [0] {note = "kept"} : tensor<2x3xf32>
  %4 = stablehlo.concatenate %3, %x, dim = 1 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x6xf32>
  %5 = stablehlo.reshape %4 : (tensor<2x6xf32>) -> tensor<6x2xf32>
  %6 = stablehlo.broadcast_in_dim %5, dims = [1, 0] : (tensor<6x2xf32>) -> tensor<2x6x2xf32>
  %7 = stablehlo.iota dim = 1 : tensor<2x3xi32>
  %8 = stablehlo.get_dimension_size %x, dim = 1 : (tensor<2x3xf32>) -> tensor<i32>
  %9 = stablehlo.convert %x : (tensor<2x3xf32>) -> tensor<2x3xi32>
  return %6, %7, %8, %9 : tensor<2x6x2xf32>, tensor<2x3xi32>, tensor<i32>, tensor<2x3xi32>
}

// CHECK-LABEL: func.func @dynamic(
// CHECK-NEXT: %c = stablehlo.constant dense<[3, 2]> : tensor<2xi32>
// CHECK-NEXT: %c_0 = stablehlo.constant dense<1> : tensor<2xi32>
// CHECK-NEXT: %c_1 = stablehlo.constant dense<7> : tensor<i32>
// CHECK-NEXT: %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
// CHECK-NEXT: %0 = stablehlo.dynamic_reshape %arg0, %c : (tensor<2x3xf32>, tensor<2xi32>) -> tensor<?x?xf32>
// CHECK-NEXT: %1 = stablehlo.dynamic_pad %0, %cst, %c_0, %c, %c_0 : (tensor<?x?xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<?x?xf32>
// CHECK-NEXT: %2 = stablehlo.real_dynamic_slice %1, %c_0, %c, %c_0 : (tensor<?x?xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<?x?xf32>
// CHECK-NEXT: %3 = stablehlo.dynamic_broadcast_in_dim %2, %c, dims = [1, 0] {known_expanding_dimensions = array<i64: 1>} : (tensor<?x?xf32>, tensor<2xi32>) -> tensor<?x?xf32>
// CHECK-NEXT: %4 = stablehlo.dynamic_iota %c, dim = 0 : (tensor<2xi32>) -> tensor<?x?xi32>
// CHECK-NEXT: %5 = stablehlo.dynamic_slice %arg0, %c_1, %c_1, sizes = [1, 2] : (tensor<2x3xf32>, tensor<i32>, tensor<i32>) -> tensor<1x2xf32>
// CHECK-NEXT: return %3, %4, %5 : tensor<?x?xf32>, tensor<?x?xi32>, tensor<1x2xf32>
// CHECK-NEXT: }
func.func @dynamic(%x: tensor<2x3xf32>) -> (tensor<?x?xf32>, tensor<?x?xi32>, tensor<1x2xf32>) {
  %shape = stablehlo.constant dense<[3, 2]> : tensor<2xi32>
  %ones = stablehlo.constant dense<1> : tensor<2xi32>
  %far = stablehlo.constant dense<7> : tensor<i32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.dynamic_reshape %x, %shape : (tensor<2x3xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  %1 = stablehlo.dynamic_pad %0, %zero, %ones, %shape, %ones : (tensor<?x?xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<?x?xf32>
  %2 = stablehlo.real_dynamic_slice %1, %ones, %shape, %ones : (tensor<?x?xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<?x?xf32>
  %3 = stablehlo.dynamic_broadcast_in_dim %2, %shape, dims = [1, 0] {known_expanding_dimensions = array<i64: 1>} : (tensor<?x?xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  %4 = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<2xi32>) -> tensor<?x?xi32>
  %5 = stablehlo.dynamic_slice %x, %far, %far, sizes = [1, 2] : (tensor<2x3xf32>, tensor<i32>, tensor<i32>) -> tensor<1x2xf32>
  return %3, %4, %5 : tensor<?x?xf32>, tensor<?x?xi32>, tensor<1x2xf32>
}

// CHECK-LABEL: func.func @elementwise(
// CHECK-NEXT: %0 = stablehlo.abs %arg0 : tensor<2x3xf32>
// CHECK-NEXT: %1 = stablehlo.sqrt %0 : tensor<2x3xf32>
// CHECK-NEXT: %2 = stablehlo.multiply %0, %1 : tensor<2x3xf32>
// CHECK-NEXT: %3 = stablehlo.ceil %arg0 : tensor<2x3xf32>
// CHECK-NEXT: %4 = stablehlo.subtract %2, %3 : tensor<2x3xf32>
// CHECK-NEXT: %5 = stablehlo.cosine %arg0 : tensor<2x3xf32>
// CHECK-NEXT: %6 = stablehlo.maximum %4, %5 : tensor<2x3xf32>
// CHECK-NEXT: %7 = stablehlo.exponential %arg0 : tensor<2x3xf32>
// CHECK-NEXT: %8 = stablehlo.minimum %6, %7 : tensor<2x3xf32>
// CHECK-NEXT: %9 = stablehlo.exponential_minus_one %arg0 : tensor<2x3xf32>
// CHECK-NEXT: %10 = stablehlo.add %8, %9 : tensor<2x3xf32>
// CHECK-NEXT: %11 = stablehlo.floor %arg0 : tensor<2x3xf32>
// CHECK-NEXT: %12 = stablehlo.subtract %10, %11 : tensor<2x3xf32>
// CHECK-NEXT: %13 = stablehlo.logistic %arg0 : tensor<2x3xf32>
// CHECK-NEXT: %14 = stablehlo.add %12, %13 : tensor<2x3xf32>
// CHECK-NEXT: %15 = stablehlo.negate %arg0 : tensor<2x3xf32>
// CHECK-NEXT: %16 = stablehlo.multiply %14, %15 : tensor<2x3xf32>
// CHECK-NEXT: %17 = stablehlo.round_nearest_afz %arg0 : tensor<2x3xf32>
// CHECK-NEXT: %18 = stablehlo.add %16, %17 : tensor<2x3xf32>
// CHECK-NEXT: %19 = stablehlo.round_nearest_even %arg0 : tensor<2x3xf32>
// CHECK-NEXT: %20 = stablehlo.subtract %18, %19 : tensor<2x3xf32>
// CHECK-NEXT: %21 = stablehlo.sign %arg0 : tensor<2x3xf32>
// CHECK-NEXT: %22 = stablehlo.add %20, %21 : tensor<2x3xf32>
// CHECK-NEXT: %23 = stablehlo.sine %arg0 : tensor<2x3xf32>
// CHECK-NEXT: %24 = stablehlo.add %22, %23 : tensor<2x3xf32>
// CHECK-NEXT: %25 = stablehlo.tanh %arg0 : tensor<2x3xf32>
// CHECK-NEXT: %26 = stablehlo.add %24, %25 : tensor<2x3xf32>
// CHECK-NEXT: %27 = stablehlo.log %0 : tensor<2x3xf32>
// CHECK-NEXT: %28 = stablehlo.log_plus_one %0 : tensor<2x3xf32>
// CHECK-NEXT: %29 = stablehlo.rsqrt %0 : tensor<2x3xf32>
// CHECK-NEXT: %30 = stablehlo.power %29, %27 : tensor<2x3xf32>
// CHECK-NEXT: %31 = stablehlo.divide %30, %28 : tensor<2x3xf32>
// CHECK-NEXT: %32 = stablehlo.remainder %31, %arg0 : tensor<2x3xf32>
// CHECK-NEXT: %33 = stablehlo.complex %32, %26 : tensor<2x3xcomplex<f32>>
// CHECK-NEXT: %34 = stablehlo.real %33 : (tensor<2x3xcomplex<f32>>) -> tensor<2x3xf32>
// CHECK-NEXT: %35 = stablehlo.imag %33 : (tensor<2x3xcomplex<f32>>) -> tensor<2x3xf32>
// CHECK-NEXT: %36 = stablehlo.compare GT, %34, %35, FLOAT : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xi1>
// CHECK-NEXT: %37 = stablehlo.compare LE, %arg0, %35, TOTALORDER : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xi1>
// CHECK-NEXT: %38 = stablehlo.is_finite %arg0 : (tensor<2x3xf32>) -> tensor<2x3xi1>
// CHECK-NEXT: %39 = stablehlo.not %36 : tensor<2x3xi1>
// CHECK-NEXT: %40 = stablehlo.and %39, %38 : tensor<2x3xi1>
// CHECK-NEXT: %41 = stablehlo.or %40, %37 : tensor<2x3xi1>
// CHECK-NEXT: %42 = stablehlo.xor %41, %36 : tensor<2x3xi1>
// CHECK-NEXT: %43 = stablehlo.select %36, %34, %35 : tensor<2x3xi1>, tensor<2x3xf32>
// CHECK-NEXT: %cst = stablehlo.constant dense<-1.000000e+00> : tensor<f32>
// CHECK-NEXT: %44 = stablehlo.clamp %cst, %43, %0 : (tensor<f32>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %45 = stablehlo.bitcast_convert %arg0 : (tensor<2x3xf32>) -> tensor<2x3xi32>
// CHECK-NEXT: return %44, %42, %45 : tensor<2x3xf32>, tensor<2x3xi1>, tensor<2x3xi32>
// CHECK-NEXT: }
func.func @elementwise(%x: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xi1>, tensor<2x3xi32>) {
  %0 = stablehlo.abs %x : tensor<2x3xf32>
  %1 = stablehlo.sqrt %0 : tensor<2x3xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<2x3xf32>
  %3 = stablehlo.ceil %x : tensor<2x3xf32>
  %4 = stablehlo.subtract %2, %3 : tensor<2x3xf32>
  %5 = stablehlo.cosine %x : tensor<2x3xf32>
  %6 = stablehlo.maximum %4, %5 : tensor<2x3xf32>
  %7 = stablehlo.exponential %x : tensor<2x3xf32>
  %8 = stablehlo.minimum %6, %7 : tensor<2x3xf32>
  %9 = stablehlo.exponential_minus_one %x : tensor<2x3xf32>
  %10 = stablehlo.add %8, %9 : tensor<2x3xf32>
  %11 = stablehlo.floor %x : tensor<2x3xf32>
  %12 = stablehlo.subtract %10, %11 : tensor<2x3xf32>
  %13 = stablehlo.logistic %x : tensor<2x3xf32>
  %14 = stablehlo.add %12, %13 : tensor<2x3xf32>
  %15 = stablehlo.negate %x : tensor<2x3xf32>
  %16 = stablehlo.multiply %14, %15 : tensor<2x3xf32>
  %17 = stablehlo.round_nearest_afz %x : tensor<2x3xf32>
  %18 = stablehlo.add %16, %17 : tensor<2x3xf32>
  %19 = stablehlo.round_nearest_even %x : tensor<2x3xf32>
  %20 = stablehlo.subtract %18, %19 : tensor<2x3xf32>
  %21 = stablehlo.sign %x : tensor<2x3xf32>
  %22 = stablehlo.add %20, %21 : tensor<2x3xf32>
  %23 = stablehlo.sine %x : tensor<2x3xf32>
  %24 = stablehlo.add %22, %23 : tensor<2x3xf32>
  %25 = stablehlo.tanh %x : tensor<2x3xf32>
  %26 = stablehlo.add %24, %25 : tensor<2x3xf32>
  %log = stablehlo.log %0 : tensor<2x3xf32>
  %log1p = stablehlo.log_plus_one %0 : tensor<2x3xf32>
  %rsqrt = stablehlo.rsqrt %0 : tensor<2x3xf32>
  %power = stablehlo.power %rsqrt, %log : tensor<2x3xf32>
  %ratio = stablehlo.divide %power, %log1p : tensor<2x3xf32>
  %rest = stablehlo.remainder %ratio, %x : tensor<2x3xf32>
  %z = stablehlo.complex %rest, %26 : tensor<2x3xcomplex<f32>>
  %real = stablehlo.real %z : (tensor<2x3xcomplex<f32>>) -> tensor<2x3xf32>
  %imag = stablehlo.imag %z : (tensor<2x3xcomplex<f32>>) -> tensor<2x3xf32>
  %above = stablehlo.compare GT, %real, %imag, FLOAT : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xi1>
  %below = stablehlo.compare  LE, %x, %imag,  TOTALORDER : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xi1>
  %finite = stablehlo.is_finite %x : (tensor<2x3xf32>) -> tensor<2x3xi1>
  %not = stablehlo.not %above : tensor<2x3xi1>
  %and = stablehlo.and %not, %finite : tensor<2x3xi1>
  %or = stablehlo.or %and, %below : tensor<2x3xi1>
  %xor = stablehlo.xor %or, %above : tensor<2x3xi1>
  %chosen = stablehlo.select %above, %real, %imag : tensor<2x3xi1>, tensor<2x3xf32>
  %low = stablehlo.constant dense<-1.0> : tensor<f32>
  %clamped = stablehlo.clamp %low, %chosen, %0 : (tensor<f32>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %bits = stablehlo.bitcast_convert %x : (tensor<2x3xf32>) -> tensor<2x3xi32>
  return %clamped, %xor, %bits : tensor<2x3xf32>, tensor<2x3xi1>, tensor<2x3xi32>
}

// CHECK-LABEL: func.func @reductions(
// CHECK-NEXT: %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
// CHECK-NEXT: %cst_0 = stablehlo.constant dense<0xFF800000> : tensor<f32>
// CHECK-NEXT: %c = stablehlo.constant dense<0> : tensor<i32>
// CHECK-NEXT: %0 = stablehlo.iota dim = 1 : tensor<2x3xi32>
// CHECK-NEXT: %1 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>
// CHECK-NEXT: %2:2 = stablehlo.reduce(%arg0 init: %cst_0), (%0 init: %c) across dimensions = [1] : (tensor<2x3xf32>, tensor<2x3xi32>, tensor<f32>, tensor<i32>) -> (tensor<2xf32>, tensor<2xi32>)
// CHECK-NEXT: reducer(%arg1: tensor<f32>, %arg3: tensor<f32>) (%arg2: tensor<i32>, %arg4: tensor<i32>)  {
// CHECK-NEXT: %5 = stablehlo.compare GE, %arg1, %arg3 : (tensor<f32>, tensor<f32>) -> tensor<i1>
// CHECK-NEXT: %6 = stablehlo.maximum %arg1, %arg3 : tensor<f32>
// CHECK-NEXT: %7 = stablehlo.select %5, %arg2, %arg4 : tensor<i1>, tensor<i32>
// CHECK-NEXT: stablehlo.return %6, %7 : tensor<f32>, tensor<i32>
// CHECK-NEXT: }
// CHECK-NEXT{LITERAL}: %3 = "stablehlo.reduce_window"(%arg0, %cst) <{base_dilations = array<i64: 2, 1>, padding = dense<[[1, 0], [2, 0]]> : tensor<2x2xi64>, window_dilations = array<i64: 1, 2>, window_dimensions = array<i64: 2, 2>, window_strides = array<i64: 2, 1>}> ({
// CHECK-NEXT: ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
// CHECK-NEXT: %5 = stablehlo.add %arg1, %arg2 : tensor<f32>
// CHECK-NEXT: stablehlo.return %5 : tensor<f32>
// CHECK-NEXT: }) : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf32>
// CHECK-NEXT{LITERAL}: %4 = "stablehlo.select_and_scatter"(%arg0, %3, %cst) <{padding = dense<[[0, 1], [1, 0]]> : tensor<2x2xi64>, window_dimensions = array<i64: 2, 2>}> ({
// CHECK-NEXT: ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
// CHECK-NEXT: %5 = stablehlo.compare GE, %arg1, %arg2 : (tensor<f32>, tensor<f32>) -> tensor<i1>
// CHECK-NEXT: stablehlo.return %5 : tensor<i1>
// CHECK-NEXT: }, {
// CHECK-NEXT: ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
// CHECK-NEXT: %5 = stablehlo.add %arg1, %arg2 : tensor<f32>
// CHECK-NEXT: stablehlo.return %5 : tensor<f32>
// CHECK-NEXT: }) : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf32>
// CHECK-NEXT: return %1, %2#1, %3, %4 : tensor<2xf32>, tensor<2xi32>, tensor<2x3xf32>, tensor<2x3xf32>
// CHECK-NEXT: }
func.func @reductions(%x: tensor<2x3xf32>) -> (tensor<2xf32>, tensor<2xi32>, tensor<2x3xf32>, tensor<2x3xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %low = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %none = stablehlo.constant dense<0> : tensor<i32>
  %index = stablehlo.iota dim = 1 : tensor<2x3xi32>
  %0 = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>
  %1:2 = stablehlo.reduce(%x init: %low), (%index init: %none) across dimensions = [1] : (tensor<2x3xf32>, tensor<2x3xi32>, tensor<f32>, tensor<i32>) -> (tensor<2xf32>, tensor<2xi32>)
   reducer(%a: tensor<f32>, %b: tensor<f32>) (%i: tensor<i32>, %j: tensor<i32>)  {
    %first = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %value = stablehlo.maximum %a, %b : tensor<f32>
    %where = stablehlo.select %first, %i, %j : tensor<i1>, tensor<i32>
    stablehlo.return %value, %where : tensor<f32>, tensor<i32>
  }
  %2 = "stablehlo.reduce_window"(%x, %zero) <{base_dilations = array<i64: 2, 1>, padding = dense<[[1, 0], [2, 0]]> : tensor<2x2xi64>, window_dilations = array<i64: 1, 2>, window_dimensions = array<i64: 2, 2>, window_strides = array<i64: 2, 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  %3 = "stablehlo.select_and_scatter"(%x, %2, %zero) <{padding = dense<[[0, 1], [1, 0]]> : tensor<2x2xi64>, window_dimensions = array<i64: 2, 2>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %keep = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %keep : tensor<i1>
  }, {
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  return %0, %1#1, %2, %3 : tensor<2xf32>, tensor<2xi32>, tensor<2x3xf32>, tensor<2x3xf32>
}

// CHECK-LABEL: func.func @indexing(
// CHECK-NEXT{LITERAL}: %c = stablehlo.constant dense<[[0], [5]]> : tensor<2x1xi32>
// CHECK-NEXT: %c_0 = stablehlo.constant dense<[1, 1, 4]> : tensor<3xi32>
// CHECK-NEXT: %c_1 = stablehlo.constant dense<2> : tensor<2xi32>
// CHECK-NEXT: %0 = "stablehlo.gather"(%arg0, %c) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], operand_batching_dims = [0], start_indices_batching_dims = [0], start_index_map = [1], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>}> : (tensor<2x3xf32>, tensor<2x1xi32>) -> tensor<2x2xf32>
// CHECK-NEXT: %1 = "stablehlo.dynamic_gather"(%arg0, %c_0, %c_1) <{dimension_numbers = #stablehlo.gather<offset_dims = [0, 2], start_index_map = [1], index_vector_dim = 1>}> : (tensor<2x3xf32>, tensor<3xi32>, tensor<2xi32>) -> tensor<2x3x2xf32>
// CHECK-NEXT: %2 = "stablehlo.scatter"(%arg0, %c_0, %arg0) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0], inserted_window_dims = [1], scatter_dims_to_operand_dims = [1], index_vector_dim = 1>}> ({
// CHECK-NEXT: ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
// CHECK-NEXT: %3 = stablehlo.multiply %arg1, %arg2 : tensor<f32>
// CHECK-NEXT: stablehlo.return %3 : tensor<f32>
// CHECK-NEXT: }) : (tensor<2x3xf32>, tensor<3xi32>, tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: return %0, %1, %2 : tensor<2x2xf32>, tensor<2x3x2xf32>, tensor<2x3xf32>
// CHECK-NEXT: }
func.func @indexing(%x: tensor<2x3xf32>) -> (tensor<2x2xf32>, tensor<2x3x2xf32>, tensor<2x3xf32>) {
  %rows = stablehlo.constant dense<[[0], [5]]> : tensor<2x1xi32>
  %columns = stablehlo.constant dense<[1, 1, 4]> : tensor<3xi32>
  %sizes = stablehlo.constant dense<2> : tensor<2xi32>
  %0 = "stablehlo.gather"(%x, %rows) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], operand_batching_dims = [0], start_indices_batching_dims = [0], start_index_map = [1], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>}> : (tensor<2x3xf32>, tensor<2x1xi32>) -> tensor<2x2xf32>
  %1 = "stablehlo.dynamic_gather"(%x, %columns, %sizes) <{dimension_numbers = #stablehlo.gather<offset_dims = [0, 2], start_index_map = [1], index_vector_dim = 1>}> : (tensor<2x3xf32>, tensor<3xi32>, tensor<2xi32>) -> tensor<2x3x2xf32>
  %2 = "stablehlo.scatter"(%x, %columns, %x) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0], inserted_window_dims = [1], scatter_dims_to_operand_dims = [1], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %product = stablehlo.multiply %a, %b : tensor<f32>
    stablehlo.return %product : tensor<f32>
  }) : (tensor<2x3xf32>, tensor<3xi32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return %0, %1, %2 : tensor<2x2xf32>, tensor<2x3x2xf32>, tensor<2x3xf32>
}

// CHECK-LABEL: func.func @products(
// CHECK-NEXT: %0 = stablehlo.dot_general %arg0, %arg0, batching_dims = [0] x [0], contracting_dims = [1] x [1], precision = [DEFAULT, HIGHEST] : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2xf32>
// CHECK-NEXT: %1 = stablehlo.composite "example.gram" %arg0 {composite_attributes = {side = "left"}, decomposition = @gram, version = 2 : i32} : (tensor<2x3xf32>) -> tensor<3x3xf32>
// CHECK-NEXT: return %0, %1 : tensor<2xf32>, tensor<3x3xf32>
// CHECK-NEXT: }
func.func @products(%x: tensor<2x3xf32>) -> (tensor<2xf32>, tensor<3x3xf32>) {
  %0 = stablehlo.dot_general %x, %x, batching_dims = [0] x [0], contracting_dims = [1] x [1], precision = [DEFAULT, HIGHEST] : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2xf32>
  %1 = stablehlo.composite "example.gram" %x {composite_attributes = {side = "left"}, decomposition = @gram, version = 2 : i32} : (tensor<2x3xf32>) -> tensor<3x3xf32>
  return %0, %1 : tensor<2xf32>, tensor<3x3xf32>
}

// CHECK-LABEL: func.func private @gram(
// CHECK-NEXT: %0 = stablehlo.dot_general %arg0, %arg0, contracting_dims = [0] x [0] : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<3x3xf32>
// CHECK-NEXT: return %0 : tensor<3x3xf32>
// CHECK-NEXT: }
func.func private @gram(%x: tensor<2x3xf32>) -> tensor<3x3xf32> {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0] : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<3x3xf32>
  return %0 : tensor<3x3xf32>
}

// CHECK-LABEL: func.func @batch_norms(
// CHECK-NEXT: %cst = stablehlo.constant dense<[5.000000e-01, -2.000000e+00, 1.500000e+00]> : tensor<3xf32>
// CHECK-NEXT: %cst_0 = stablehlo.constant dense<[1.000000e+00, 2.500000e-01, 3.000000e+00]> : tensor<3xf32>
// CHECK-NEXT: %output, %batch_mean, %batch_var = "stablehlo.batch_norm_training"(%arg0, %cst, %cst_0) <{epsilon = 0.00999999977 : f32, feature_index = 1 : i64}> : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
// CHECK-NEXT: %0 = "stablehlo.batch_norm_inference"(%arg0, %cst, %cst_0, %batch_mean, %cst_0) <{epsilon = 0.00999999977 : f32, feature_index = 1 : i64}> : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %grad_operand, %grad_scale, %grad_offset = "stablehlo.batch_norm_grad"(%arg0, %cst, %batch_mean, %cst_0, %0) <{epsilon = 0.00999999977 : f32, feature_index = 1 : i64}> : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
// CHECK-NEXT: return %0, %output, %batch_mean, %batch_var, %grad_operand, %grad_scale, %grad_offset : tensor<2x3xf32>, tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>
// CHECK-NEXT: }
func.func @batch_norms(%arg0: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>) {
  %cst = stablehlo.constant dense<[5.000000e-01, -2.000000e+00, 1.500000e+00]> : tensor<3xf32>
  %cst_0 = stablehlo.constant dense<[1.000000e+00, 2.500000e-01, 3.000000e+00]> : tensor<3xf32>
  %output, %batch_mean, %batch_var = "stablehlo.batch_norm_training"(%arg0, %cst, %cst_0) <{epsilon = 0.00999999977 : f32, feature_index = 1 : i64}> : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
  %0 = "stablehlo.batch_norm_inference"(%arg0, %cst, %cst_0, %batch_mean, %cst_0) <{epsilon = 0.00999999977 : f32, feature_index = 1 : i64}> : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  %grad_operand, %grad_scale, %grad_offset = "stablehlo.batch_norm_grad"(%arg0, %cst, %batch_mean, %cst_0, %0) <{epsilon = 0.00999999977 : f32, feature_index = 1 : i64}> : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
  return %0, %output, %batch_mean, %batch_var, %grad_operand, %grad_scale, %grad_offset : tensor<2x3xf32>, tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>
}

// CHECK-LABEL: func.func @precision_and_shorthands(
// CHECK-NEXT: %0 = stablehlo.reduce_precision %arg0, format = e2m2 : tensor<2x3xf32>
// CHECK-NEXT: %1 = stablehlo.reduce_precision %arg0, format = e8m3 : tensor<2x3xf32>
// CHECK-NEXT: %2:2 = stablehlo.optimization_barrier %0, %1 : tensor<2x3xf32>, tensor<2x3xf32>
// CHECK-NEXT: %3 = stablehlo.reshape %arg0 : (tensor<2x3xf32>) -> tensor<3x2xf32>
// CHECK-NEXT: %4 = stablehlo.dot %arg0, %3, precision = [HIGHEST, HIGHEST] : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
// CHECK-NEXT: %5 = stablehlo.dot %3, %4 : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
// CHECK-NEXT: %6 = stablehlo.broadcast %5, sizes = [2] : (tensor<3x2xf32>) -> tensor<2x3x2xf32>
// CHECK-NEXT: return %2#0, %2#1, %6 : tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3x2xf32>
// CHECK-NEXT: }
func.func @precision_and_shorthands(%arg0: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3x2xf32>) {
  %0 = stablehlo.reduce_precision %arg0, format = e2m2 : tensor<2x3xf32>
  %1 = stablehlo.reduce_precision %arg0, format = e8m3 : tensor<2x3xf32>
  %2:2 = stablehlo.optimization_barrier %0, %1 : tensor<2x3xf32>, tensor<2x3xf32>
  %3 = stablehlo.reshape %arg0 : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %4 = stablehlo.dot %arg0, %3, precision = [HIGHEST, HIGHEST] : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
  %5 = stablehlo.dot %3, %4 : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  %6 = stablehlo.broadcast %5, sizes = [2] : (tensor<3x2xf32>) -> tensor<2x3x2xf32>
  return %2#0, %2#1, %6 : tensor<2x3xf32>, tensor<2x3xf32>, tensor<2x3x2xf32>
}

// CHECK-LABEL: func.func @regions(
// CHECK-NEXT: %c = stablehlo.constant dense<0> : tensor<i32>
// CHECK-NEXT: %c_0 = stablehlo.constant dense<1> : tensor<i32>
// CHECK-NEXT: %0:2 = stablehlo.while(%iterArg = %c, %iterArg_2 = %arg0) : tensor<i32>, tensor<2x3xf32>
// CHECK-NEXT: cond {
// CHECK-NEXT: %5 = stablehlo.compare LE, %iterArg, %c_0 : (tensor<i32>, tensor<i32>) -> tensor<i1>
// CHECK-NEXT: stablehlo.return %5 : tensor<i1>
// CHECK-NEXT: } do {
// CHECK-NEXT: %5 = stablehlo.add %iterArg, %c_0 : tensor<i32>
// CHECK-NEXT: %6 = "stablehlo.case"(%iterArg) ({
// CHECK-NEXT: %7 = stablehlo.add %iterArg_2, %arg0 : tensor<2x3xf32>
// CHECK-NEXT: stablehlo.return %7 : tensor<2x3xf32>
// CHECK-NEXT: }, {
// CHECK-NEXT: %7 = stablehlo.negate %iterArg_2 : tensor<2x3xf32>
// CHECK-NEXT: stablehlo.return %7 : tensor<2x3xf32>
// CHECK-NEXT: }) : (tensor<i32>) -> tensor<2x3xf32>
// CHECK-NEXT: stablehlo.return %5, %6 : tensor<i32>, tensor<2x3xf32>
// CHECK-NEXT: }
// CHECK-NEXT: %1 = stablehlo.compare GT, %0#0, %c_0 : (tensor<i32>, tensor<i32>) -> tensor<i1>
// CHECK-NEXT: %2 = "stablehlo.if"(%1) ({
// CHECK-NEXT: stablehlo.return %0#1 : tensor<2x3xf32>
// CHECK-NEXT: }, {
// CHECK-NEXT: stablehlo.return %arg0 : tensor<2x3xf32>
// CHECK-NEXT: }) : (tensor<i1>) -> tensor<2x3xf32>
// CHECK-NEXT: %3 = "stablehlo.sort"(%2) <{dimension = 1 : i64, is_stable = true}> ({
// CHECK-NEXT: ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
// CHECK-NEXT: %5 = stablehlo.compare LT, %arg1, %arg2 : (tensor<f32>, tensor<f32>) -> tensor<i1>
// CHECK-NEXT: stablehlo.return %5 : tensor<i1>
// CHECK-NEXT: }) : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %4 = stablehlo.fft %3, type = RFFT, length = [3] : (tensor<2x3xf32>) -> tensor<2x2xcomplex<f32>>
// CHECK-NEXT: %c_1 = stablehlo.constant dense<[7, 9]> : tensor<2xui64>
// CHECK-NEXT: %output_state, %output = stablehlo.rng_bit_generator %c_1, algorithm = PHILOX : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3xui32>)
// CHECK-NEXT: return %3, %4, %output : tensor<2x3xf32>, tensor<2x2xcomplex<f32>>, tensor<3xui32>
// CHECK-NEXT: }
func.func @regions(%arg0: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x2xcomplex<f32>>, tensor<3xui32>) {
  %c = stablehlo.constant dense<0> : tensor<i32>
  %c_0 = stablehlo.constant dense<1> : tensor<i32>
  %0:2 = stablehlo.while(%iterArg = %c, %iterArg_2 = %arg0) : tensor<i32>, tensor<2x3xf32>
  cond {
    %5 = stablehlo.compare LE, %iterArg, %c_0 : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %5 : tensor<i1>
  } do {
    %5 = stablehlo.add %iterArg, %c_0 : tensor<i32>
    %6 = "stablehlo.case"(%iterArg) ({
      %7 = stablehlo.add %iterArg_2, %arg0 : tensor<2x3xf32>
      stablehlo.return %7 : tensor<2x3xf32>
    }, {
      %7 = stablehlo.negate %iterArg_2 : tensor<2x3xf32>
      stablehlo.return %7 : tensor<2x3xf32>
    }) : (tensor<i32>) -> tensor<2x3xf32>
    stablehlo.return %5, %6 : tensor<i32>, tensor<2x3xf32>
  }
  %1 = stablehlo.compare GT, %0#0, %c_0 : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %2 = "stablehlo.if"(%1) ({
    stablehlo.return %0#1 : tensor<2x3xf32>
  }, {
    stablehlo.return %arg0 : tensor<2x3xf32>
  }) : (tensor<i1>) -> tensor<2x3xf32>
  %3 = "stablehlo.sort"(%2) <{dimension = 1 : i64, is_stable = true}> ({
  ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
    %5 = stablehlo.compare LT, %arg1, %arg2 : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %5 : tensor<i1>
  }) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %4 = stablehlo.fft %3, type = RFFT, length = [3] : (tensor<2x3xf32>) -> tensor<2x2xcomplex<f32>>
  %c_1 = stablehlo.constant dense<[7, 9]> : tensor<2xui64>
  %output_state, %output = stablehlo.rng_bit_generator %c_1, algorithm = PHILOX : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3xui32>)
  return %3, %4, %output : tensor<2x3xf32>, tensor<2x2xcomplex<f32>>, tensor<3xui32>
}

// CHECK-LABEL: func.func @bits_and_angles(
// CHECK-NEXT: %0 = stablehlo.tan %arg0 : tensor<2x3xf32>
// CHECK-NEXT: %1 = stablehlo.cbrt %arg0 : tensor<2x3xf32>
// CHECK-NEXT: %2 = stablehlo.atan2 %0, %1 : tensor<2x3xf32>
// CHECK-NEXT: %cst = stablehlo.constant dense<9.000000e+00> : tensor<1x2xf32>
// CHECK-NEXT: %c = stablehlo.constant dense<5> : tensor<i32>
// CHECK-NEXT: %3 = stablehlo.dynamic_update_slice %2, %cst, %c, %c : (tensor<2x3xf32>, tensor<1x2xf32>, tensor<i32>, tensor<i32>) -> tensor<2x3xf32>
// CHECK-NEXT: %4 = stablehlo.bitcast_convert %arg0 : (tensor<2x3xf32>) -> tensor<2x3xi32>
// CHECK-NEXT: %c_0 = stablehlo.constant dense<[[0, 1, 7], [31, 32, -1]]> : tensor<2x3xi32>
// CHECK-NEXT: %5 = stablehlo.shift_left %4, %c_0 : tensor<2x3xi32>
// CHECK-NEXT: %6 = stablehlo.shift_right_arithmetic %4, %c_0 : tensor<2x3xi32>
// CHECK-NEXT: %7 = stablehlo.shift_right_logical %4, %c_0 : tensor<2x3xi32>
// CHECK-NEXT: %8 = stablehlo.popcnt %6 : tensor<2x3xi32>
// CHECK-NEXT: %9 = stablehlo.count_leading_zeros %7 : tensor<2x3xi32>
func.func @bits_and_angles(%arg0: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xi32>, tensor<2x3xi32>, tensor<2x3xi32>) {
  %0 = stablehlo.tan %arg0 : tensor<2x3xf32>
  %1 = stablehlo.cbrt %arg0 : tensor<2x3xf32>
  %2 = stablehlo.atan2 %0, %1 : tensor<2x3xf32>
  %cst = stablehlo.constant dense<9.000000e+00> : tensor<1x2xf32>
  %c = stablehlo.constant dense<5> : tensor<i32>
  %3 = stablehlo.dynamic_update_slice %2, %cst, %c, %c : (tensor<2x3xf32>, tensor<1x2xf32>, tensor<i32>, tensor<i32>) -> tensor<2x3xf32>
  %4 = stablehlo.bitcast_convert %arg0 : (tensor<2x3xf32>) -> tensor<2x3xi32>
  %c_0 = stablehlo.constant dense<[[0, 1, 7], [31, 32, -1]]> : tensor<2x3xi32>
  %5 = stablehlo.shift_left %4, %c_0 : tensor<2x3xi32>
  %6 = stablehlo.shift_right_arithmetic %4, %c_0 : tensor<2x3xi32>
  %7 = stablehlo.shift_right_logical %4, %c_0 : tensor<2x3xi32>
  %8 = stablehlo.popcnt %6 : tensor<2x3xi32>
  %9 = stablehlo.count_leading_zeros %7 : tensor<2x3xi32>
  return %3, %5, %8, %9 : tensor<2x3xf32>, tensor<2x3xi32>, tensor<2x3xi32>, tensor<2x3xi32>
}
