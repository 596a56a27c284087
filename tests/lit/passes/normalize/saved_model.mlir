// RUN: conv-opt %s -split-input-file --to-nchw --verify-numerics | filecheck %s

// Reads are found behind copies, calls and loops.
// CHECK-LABEL: module @only_read
// CHECK-NEXT: func.func @serve(%arg0: tensor<2xf32>, %arg1: tensor<3xi32>)
// CHECK-SAME: tf._input_shapes = [#tf_type.shape<2>, #tf_type.shape<3>]}
// CHECK: %[[W:.*]] = "tf.Const"() <{value = dense<[2.000000e+00, 3.000000e+00]>
// CHECK: "tf.GatherV2"(%[[W]], %arg1
// CHECK: "tf.WhileRegion"(%arg0)
// CHECK: "tf.AddV2"(%{{.*}}, %[[W]])
// CHECK-NOT: func.func
!handle = tensor<!tf_type.resource<tensor<2xf32>>>
!any = tensor<!tf_type.resource>
module @only_read attributes {tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() <{is_mutable, sym_name = "w", type = tensor<2xf32>, value = dense<[2.0, 3.0]> : tensor<2xf32>}> : () -> ()
  "tf_saved_model.session_initializer"() <{initializers = [@idle]}> : () -> ()
  func.func @idle() {
    "tf.NoOp"() : () -> ()
    return
  }
  func.func @serve(%x: tensor<2xf32>, %i: tensor<3xi32>, %w: !handle {tf_saved_model.bound_input = @w}) -> (tensor<2xf32>, tensor<3xf32>)
      attributes {tf._input_shapes = [#tf_type.shape<2>, #tf_type.shape<3>, #tf_type.shape<>]} {
    %cast = "tf.Cast"(%w) : (!handle) -> !any
    %copy:2 = "tf.IdentityN"(%x, %cast) : (tensor<2xf32>, !any) -> (tensor<2xf32>, !any)
    %rows = "tf.ResourceGather"(%copy#1, %i) : (!any, tensor<3xi32>) -> tensor<3xf32>
    %0:2 = "tf.While"(%copy#0, %copy#1) <{body = @turn, cond = @small, is_stateless = false}> : (tensor<2xf32>, !any) -> (tensor<2xf32>, !any)
    return %0#0, %rows : tensor<2xf32>, tensor<3xf32>
  }
  func.func private @small(%x: tensor<2xf32>, %w: !any) -> tensor<i1> {
    %axis = "tf.Const"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %limit = "tf.Const"() <{value = dense<9.0> : tensor<f32>}> : () -> tensor<f32>
    %0 = "tf.Sum"(%x, %axis) : (tensor<2xf32>, tensor<i32>) -> tensor<f32>
    %1 = "tf.Less"(%0, %limit) : (tensor<f32>, tensor<f32>) -> tensor<i1>
    return %1 : tensor<i1>
  }
  func.func private @turn(%x: tensor<2xf32>, %w: !any) -> (tensor<2xf32>, !any) {
    %0 = "tf.StatefulPartitionedCall"(%w) <{config = "", config_proto = "", executor_type = "", f = @read}> : (!any) -> tensor<2xf32>
    %1 = "tf.AddV2"(%x, %0) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    return %1, %w : tensor<2xf32>, !any
  }
  func.func private @read(%w: !any) -> tensor<2xf32> {
    %0 = "tf.ReadVariableOp"(%w) : (!any) -> tensor<2xf32>
    return %0 : tensor<2xf32>
  }
}

// -----

// Another signature writes one, and an op that we don't define may write the other.
// CHECK-LABEL: module @may_be_written
// CHECK-NEXT: sym_name = "set"
// CHECK-NEXT: sym_name = "unknown"
// CHECK-NEXT: func.func @get({{.*}}bound_input = @set}, {{.*}}bound_input = @unknown})
// CHECK-NEXT: "tf.ReadVariableOp"(%arg0)
!handle = tensor<!tf_type.resource<tensor<f32>>>
module @may_be_written attributes {tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() <{is_mutable, sym_name = "set", type = tensor<f32>, value = dense<1.0> : tensor<f32>}> : () -> ()
  "tf_saved_model.global_tensor"() <{is_mutable, sym_name = "unknown", type = tensor<f32>, value = dense<2.0> : tensor<f32>}> : () -> ()
  "tf_saved_model.session_initializer"() <{initializers = []}> : () -> ()
  func.func @get(%a: !handle {tf_saved_model.bound_input = @set}, %b: !handle {tf_saved_model.bound_input = @unknown}) -> tensor<f32> {
    %0 = "tf.ReadVariableOp"(%a) : (!handle) -> tensor<f32>
    "tf.Mystery"(%b) : (!handle) -> ()
    return %0 : tensor<f32>
  }
  func.func @put(%x: tensor<f32>, %a: !handle {tf_saved_model.bound_input = @set}) {
    "tf.AssignVariableOp"(%a, %x) : (!handle, tensor<f32>) -> ()
    return
  }
}
