// RUN: conv-opt %s | filecheck %s
// RUN: conv-opt %s -mlir-print-op-generic | conv-opt | filecheck %s

// The ops that stablehlo.mlir cannot hold, as its functions are run, and those of chlo and sdy.

// CHECK-LABEL: sdy.mesh @mesh = <["d"=2]>
sdy.mesh @mesh = <["d"=2]>

// CHECK-LABEL: func.func @carried(
// CHECK-NEXT: %0 = stablehlo.create_token : !stablehlo.token
// CHECK-NEXT: %1 = stablehlo.after_all %0, %0 : !stablehlo.token
// CHECK-NEXT: %2 = stablehlo.partition_id : tensor<ui32>
// CHECK-NEXT: %3 = stablehlo.replica_id : tensor<ui32>
// CHECK-NEXT: %4 = stablehlo.uniform_quantize %arg0 : (tensor<2x3xf32>) -> tensor<2x3x!quant.uniform<i8:f32, 5.000000e-01>>
// CHECK-NEXT: %5 = stablehlo.uniform_dequantize %4 : (tensor<2x3x!quant.uniform<i8:f32, 5.000000e-01>>) -> tensor<2x3xf32>
// CHECK-NEXT: %6 = stablehlo.set_dimension_size %arg0, %arg2, dim = 0 : (tensor<2x3xf32>, tensor<i32>) -> tensor<?x3xf32, #stablehlo.bounds<2, ?>>
// CHECK-NEXT: %7 = stablehlo.cholesky %arg1, lower = true : tensor<2x2xf32>
// CHECK-NEXT: %8 = stablehlo.cholesky %arg1 : tensor<2x2xf32>
// CHECK-NEXT: %9 = stablehlo.einsum %arg1, %arg0, config = "ab,bc->ac" : (tensor<2x2xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %10 = stablehlo.unary_einsum %arg0, config = "ab->b" : (tensor<2x3xf32>) -> tensor<3xf32>
// CHECK-NEXT: %11 = stablehlo.tuple %arg0, %1 : tuple<tensor<2x3xf32>, !stablehlo.token>
// CHECK-NEXT: %12 = stablehlo.get_tuple_element %11[1] : (tuple<tensor<2x3xf32>, !stablehlo.token>) -> !stablehlo.token
// CHECK-NEXT: %13:2 = stablehlo.custom_call @"my kernel"(%arg0) {backend_config = "", mhlo.sharding = "{replicated}"} : (tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x2xf32>)
// CHECK-NEXT: %c = stablehlo.constant dense<3> : tensor<1xi64>
// CHECK-NEXT: %14 = stablehlo.rng %arg3, %arg3, %c, distribution = NORMAL : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<3xf32>
// CHECK-NEXT: stablehlo.optimization_barrier()
// CHECK-NEXT: %15:2 = "stablehlo.recv"(%0) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 3>, is_host_transfer = true}> : (!stablehlo.token) -> (tensor<2x3xf32>, !stablehlo.token)
// CHECK-NEXT: return
// CHECK-NEXT: }
func.func @carried(%arg0: tensor<2x3xf32>, %arg1: tensor<2x2xf32>, %arg2: tensor<i32>, %arg3: tensor<f32>) {
  %0 = stablehlo.create_token : !stablehlo.token
  %1 = stablehlo.after_all %0, %0 : !stablehlo.token
  %2 = stablehlo.partition_id : tensor<ui32>
  %3 = stablehlo.replica_id : tensor<ui32>
  %4 = stablehlo.uniform_quantize %arg0 : (tensor<2x3xf32>) -> tensor<2x3x!quant.uniform<i8:f32, 5.000000e-01>>
  %5 = stablehlo.uniform_dequantize %4 : (tensor<2x3x!quant.uniform<i8:f32, 5.000000e-01>>) -> tensor<2x3xf32>
  %6 = stablehlo.set_dimension_size %arg0, %arg2, dim = 0 : (tensor<2x3xf32>, tensor<i32>) -> tensor<?x3xf32, #stablehlo.bounds<2, ?>>
  %7 = stablehlo.cholesky %arg1, lower = true : tensor<2x2xf32>
  %8 = stablehlo.cholesky %arg1 : tensor<2x2xf32>
  %9 = stablehlo.einsum %arg1, %arg0, config = "ab,bc->ac" : (tensor<2x2xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %10 = stablehlo.unary_einsum %arg0, config = "ab->b" : (tensor<2x3xf32>) -> tensor<3xf32>
  %11 = stablehlo.tuple %arg0, %1 : tuple<tensor<2x3xf32>, !stablehlo.token>
  %12 = stablehlo.get_tuple_element %11[1] : (tuple<tensor<2x3xf32>, !stablehlo.token>) -> !stablehlo.token
  %13:2 = stablehlo.custom_call @"my kernel"(%arg0) {backend_config = "", mhlo.sharding = "{replicated}"} : (tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x2xf32>)
  %c = stablehlo.constant dense<3> : tensor<1xi64>
  %14 = stablehlo.rng %arg3, %arg3, %c, distribution = NORMAL : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<3xf32>
  stablehlo.optimization_barrier()
  %15:2 = "stablehlo.recv"(%0) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 3>, is_host_transfer = true}> : (!stablehlo.token) -> (tensor<2x3xf32>, !stablehlo.token)
  return
}

// CHECK-LABEL: func.func @functions(
// CHECK-NEXT: %0 = chlo.erfc %arg0 : tensor<2x3xf32> -> tensor<2x3xf32>
// CHECK-NEXT: %1 = chlo.is_inf %arg0 : tensor<2x3xf32> -> tensor<2x3xi1>
// CHECK-NEXT: %2 = chlo.next_after %arg0, %0 : tensor<2x3xf32>, tensor<2x3xf32> -> tensor<2x3xf32>
// CHECK-NEXT: %values, %indices = chlo.top_k(%arg0, k = 2) : tensor<2x3xf32> -> (tensor<2x2xf32>, tensor<2x2xi32>)
// CHECK-NEXT: return
// CHECK-NEXT: }
func.func @functions(%arg0: tensor<2x3xf32>) {
  %0 = chlo.erfc %arg0 : tensor<2x3xf32> -> tensor<2x3xf32>
  %1 = chlo.is_inf %arg0 : tensor<2x3xf32> -> tensor<2x3xi1>
  %2 = chlo.next_after %arg0, %0 : tensor<2x3xf32>, tensor<2x3xf32> -> tensor<2x3xf32>
  %values, %indices = chlo.top_k(%arg0, k = 2) : tensor<2x3xf32> -> (tensor<2x2xf32>, tensor<2x2xi32>)
  return
}

// CHECK-LABEL: func.func @sharded(
// CHECK-NEXT: %0 = sdy.sharding_constraint %arg0 <@mesh, [{"d", ?}p1, {?}]> : tensor<2x3xf32>
// CHECK-NEXT: %1 = sdy.reshard %0 <@mesh, [{}, {}], replicated={"d"}> : tensor<2x3xf32>
// CHECK-NEXT: %2 = sdy.manual_computation(%1) in_shardings=[<@mesh, [{"d"}, {}]>] out_shardings=[<@mesh, [{"d"}, {}]>] manual_axes={"d"} (%arg1: tensor<1x3xf32>) {
// CHECK-NEXT: sdy.return %arg1 : tensor<1x3xf32>
// CHECK-NEXT: } : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: return
// CHECK-NEXT: }
func.func @sharded(%arg0: tensor<2x3xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"d"}, {}]>}) {
  %0 = sdy.sharding_constraint %arg0 <@mesh, [{"d", ?}p1, {?}]> : tensor<2x3xf32>
  %1 = sdy.reshard %0 <@mesh, [{}, {}], replicated={"d"}> : tensor<2x3xf32>
  %2 = sdy.manual_computation(%1) in_shardings=[<@mesh, [{"d"}, {}]>] out_shardings=[<@mesh, [{"d"}, {}]>] manual_axes={"d"} (%arg1: tensor<1x3xf32>) {
    sdy.return %arg1 : tensor<1x3xf32>
  } : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}
