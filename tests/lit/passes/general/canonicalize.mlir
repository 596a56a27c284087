// RUN: conv-opt %s -canonicalize | filecheck %s

// CHECK-LABEL: @chain
// CHECK-NEXT: %cst = "tf.Const"() <{value = dense<{{\[\[}}2.000000e+00], [5.000000e-01]]> : tensor<2x1xf32>}> : () -> tensor<*xf32>
// CHECK-NEXT: return %cst
func.func @chain() -> tensor<*xf32> {
  %v = "tf.Const"() {value = dense<[0.25, 4.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %s = arith.constant dense<[-1, 1]> : tensor<2xi32>
  %0 = "tf.Rsqrt"(%v) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.Reshape"(%0, %s) : (tensor<2xf32>, tensor<2xi32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}

// CHECK-LABEL: @splat_stays_splat
// CHECK-NEXT: dense<9.000000e+00> : tensor<200000x100000xf32>
// CHECK-NEXT: return
func.func @splat_stays_splat() -> tensor<200000x100000xf32> {
  %v = "tf.Const"() {value = dense<3.0> : tensor<100000x200000xf32>} : () -> tensor<100000x200000xf32>
  %p = "tf.Const"() {value = dense<[1, 0]> : tensor<2xi32>} : () -> tensor<2xi32>
  %0 = "tf.Square"(%v) : (tensor<100000x200000xf32>) -> tensor<100000x200000xf32>
  %1 = "tf.Transpose"(%0, %p) : (tensor<100000x200000xf32>, tensor<2xi32>) -> tensor<200000x100000xf32>
  return %1 : tensor<200000x100000xf32>
}

// CHECK-LABEL: @not_folded
// CHECK: "tf.Tile"
// CHECK-NEXT: "tf.Sum"
// CHECK-NEXT: "tf.Neg"
// CHECK-NEXT: "tf.FloorDiv"
// CHECK-NEXT: "tf.Identity"
// CHECK-NEXT: "tf.Unknown"
func.func @not_folded() -> (tensor<2000000000xi32>, tensor<f32>, tensor<2xf32>, tensor<2xi32>, tensor<2xi32>) {
  %v = "tf.Const"() {value = dense<[1, 0]> : tensor<2xi32>} : () -> tensor<2xi32>
  %n = "tf.Const"() {value = dense<1000000000> : tensor<1xi32>} : () -> tensor<1xi32>
  %huge = "tf.Const"() {value = dense<1.0> : tensor<100000x100000xf32>} : () -> tensor<100000x100000xf32>
  %elided = "tf.Const"() {value = dense_resource<__elided__> : tensor<2xf32>} : () -> tensor<2xf32>
  %0 = "tf.Tile"(%v, %n) : (tensor<2xi32>, tensor<1xi32>) -> tensor<2000000000xi32>
  %1 = "tf.Sum"(%huge, %v) : (tensor<100000x100000xf32>, tensor<2xi32>) -> tensor<f32>
  %2 = "tf.Neg"(%elided) : (tensor<2xf32>) -> tensor<2xf32>
  %3 = "tf.FloorDiv"(%v, %v) : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  %4 = "tf.Identity"(%v) : (tensor<2xi32>) -> tensor<2xi32>
  %unused = "tf.Unknown"(%v) : (tensor<2xi32>) -> tensor<2xi32>
  return %0, %1, %2, %3, %4 : tensor<2000000000xi32>, tensor<f32>, tensor<2xf32>, tensor<2xi32>, tensor<2xi32>
}

// Two elided constants look alike, and may hold anything.
// CHECK-LABEL: @elided_stay_apart
// CHECK: return %cst, %cst_0
func.func @elided_stay_apart() -> (tensor<2xf32>, tensor<2xf32>) {
  %a = "tf.Const"() {value = dense_resource<__elided__> : tensor<2xf32>} : () -> tensor<2xf32>
  %b = "tf.Const"() {value = dense_resource<__elided__> : tensor<2xf32>} : () -> tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: @static_part_of_a_shape
// CHECK-NEXT: %cst = "tf.Const"() <{value = dense<[5, 7]> : tensor<2xi32>}>
// CHECK-NEXT: return %cst
func.func @static_part_of_a_shape(%x: tensor<?x5x7xf32>) -> tensor<2xi32> {
  %one = "tf.Const"() {value = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
  %0 = "tf.Shape"(%x) : (tensor<?x5x7xf32>) -> tensor<3xi32>
  %1 = "tf.StridedSlice"(%0, %one, %one, %one) {end_mask = 1} : (tensor<3xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  return %1 : tensor<2xi32>
}

// CHECK-LABEL: @identities
// CHECK-NEXT: %0 = "tf.AddV2"(%arg0, %arg0)
// CHECK-NEXT: return %0
func.func @identities(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %one = "tf.Const"() {value = dense<1.0> : tensor<3xf32>} : () -> tensor<3xf32>
  %p = "tf.Const"() {value = dense<[1, 0]> : tensor<2xi32>} : () -> tensor<2xi32>
  %0 = "tf.Mul"(%one, %x) : (tensor<3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %1 = "tf.Transpose"(%0, %p) : (tensor<2x3xf32>, tensor<2xi32>) -> tensor<3x2xf32>
  %2 = "tf.Transpose"(%1, %p) : (tensor<3x2xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  %3 = "tf.Add"(%2, %x) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return %3 : tensor<2x3xf32>
}

// If the dynamic size is 1, the product is longer than the operand.
// CHECK-LABEL: @ones_that_may_broadcast
// CHECK: "tf.Mul"
func.func @ones_that_may_broadcast(%x: tensor<?xf32>) -> tensor<?xf32> {
  %one = "tf.Const"() {value = dense<1.0> : tensor<3xf32>} : () -> tensor<3xf32>
  %0 = "tf.Mul"(%x, %one) : (tensor<?xf32>, tensor<3xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// CHECK-LABEL: @constant_goes_last
// CHECK: "tf.Mul"(%arg0, %cst)
// CHECK-NEXT: "tf.Sub"(%cst, %0)
func.func @constant_goes_last(%x: tensor<2xf32>) -> tensor<2xf32> {
  %two = "tf.Const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.Mul"(%two, %x) : (tensor<f32>, tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.Sub"(%two, %0) : (tensor<f32>, tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// CHECK-LABEL: @own_shape
// CHECK-NEXT: %0 = "tf.Shape"(%arg0)
// CHECK-NEXT: %1 = "tf.BroadcastTo"(%arg1, %0)
// CHECK-NEXT: return %arg0, %1
func.func @own_shape(%x: tensor<?x4xf32>, %y: tensor<?x4xf32>) -> (tensor<?x4xf32>, tensor<?x4xf32>) {
  %s = "tf.Shape"(%x) : (tensor<?x4xf32>) -> tensor<2xi32>
  %0 = "tf.Reshape"(%x, %s) : (tensor<?x4xf32>, tensor<2xi32>) -> tensor<?x4xf32>
  %1 = "tf.BroadcastTo"(%0, %s) : (tensor<?x4xf32>, tensor<2xi32>) -> tensor<?x4xf32>
  %2 = "tf.BroadcastTo"(%y, %s) : (tensor<?x4xf32>, tensor<2xi32>) -> tensor<?x4xf32>
  return %1, %2 : tensor<?x4xf32>, tensor<?x4xf32>
}

// CHECK-LABEL: @splats_that_do_not_broadcast_are_not_equal
// CHECK: "tf.Equal"
func.func @splats_that_do_not_broadcast_are_not_equal() -> tensor<i1> {
  %a = "tf.Const"() {value = dense<1> : tensor<2xi32>} : () -> tensor<2xi32>
  %b = "tf.Const"() {value = dense<1> : tensor<3xi32>} : () -> tensor<3xi32>
  %0 = "tf.Equal"(%a, %b) {incompatible_shape_error = false} : (tensor<2xi32>, tensor<3xi32>) -> tensor<i1>
  return %0 : tensor<i1>
}

// CHECK-LABEL: @bits_of_a_byte
// CHECK: stablehlo.bitcast_convert
func.func @bits_of_a_byte() -> tensor<8xi1> {
  %one = stablehlo.constant dense<1> : tensor<i8>
  %0 = stablehlo.bitcast_convert %one : (tensor<i8>) -> tensor<8xi1>
  return %0 : tensor<8xi1>
}

// CHECK-LABEL: @int4_weights_stay
// CHECK-COUNT-2: stablehlo.convert
// CHECK-COUNT-2: "tf.Cast"
func.func @int4_weights_stay() -> (tensor<3xf32>, tensor<2x3xf32>, tensor<3xi32>) {
  %w = stablehlo.constant dense<[1, 2, 3]> : tensor<3xi4>
  %rows = stablehlo.broadcast_in_dim %w, dims = [1] : (tensor<3xi4>) -> tensor<2x3xi4>
  %0 = stablehlo.convert %w : (tensor<3xi4>) -> tensor<3xf32>
  %1 = stablehlo.convert %rows : (tensor<2x3xi4>) -> tensor<2x3xf32>
  %2 = "tf.Cast"(%w) : (tensor<3xi4>) -> tensor<3xf32>
  %3 = "tf.Cast"(%2) : (tensor<3xf32>) -> tensor<3xi32>
  return %0, %1, %3 : tensor<3xf32>, tensor<2x3xf32>, tensor<3xi32>
}

// CHECK-LABEL: @index_of_two_numbers
// CHECK: "tf.CaseRegion"
func.func @index_of_two_numbers(%x: tensor<f32>) -> tensor<f32> {
  %two = "tf.Const"() <{value = dense<[1, 0]> : tensor<2xi32>}> : () -> tensor<2xi32>
  %index = "tf.Identity"(%two) : (tensor<2xi32>) -> tensor<*xi32>
  %0 = "tf.CaseRegion"(%index) <{is_stateless = true}> ({
    "tf.Yield"(%x) : (tensor<f32>) -> ()
  }, {
    "tf.Yield"(%x) : (tensor<f32>) -> ()
  }) : (tensor<*xi32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: @loop_that_stops_a_gradient
// CHECK: "tf.WhileRegion"(%arg0)
// CHECK: "tf.StopGradient"
func.func @loop_that_stops_a_gradient(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.WhileRegion"(%x) <{is_stateless = false}> ({
  ^bb0(%a: tensor<f32>):
    %more = "tf.Unknown"() : () -> tensor<i1>
    "tf.Yield"(%more) : (tensor<i1>) -> ()
  }, {
  ^bb0(%a: tensor<f32>):
    %stopped = "tf.StopGradient"(%a) : (tensor<f32>) -> tensor<f32>
    "tf.Yield"(%stopped) : (tensor<f32>) -> ()
  }) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
