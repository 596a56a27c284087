// RUN: conv-opt %s -symbol-dce | filecheck %s

// CHECK: func.func @main
func.func @main() {
  "tf.Loop"() {bodies = [{f = #tf_type.func<@named, {}>}], other = #tf.opaque<@quoted>} : () -> ()
  return
}
// CHECK: private @named
func.func private @named() {
  call @called() : () -> ()
  return
}
// CHECK: private @called
func.func private @called()
// CHECK: private @quoted
func.func private @quoted()
// CHECK-NOT: @dead
func.func private @dead_cycle() {
  call @dead_cycle() : () -> ()
  call @dead_leaf() : () -> ()
  return
}
func.func private @dead_leaf()
