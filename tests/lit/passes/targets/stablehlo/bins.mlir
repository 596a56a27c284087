// RUN: conv-opt %s --to-stablehlo | filecheck %s

// CHECK-LABEL: @clamped_to_one_size
// CHECK: "stablehlo.scatter"
// CHECK: }) : (tensor<7xf32>, tensor<5x1xi32>, tensor<5xf32>) -> tensor<7xf32>
func.func @clamped_to_one_size(%x: tensor<5xi32>, %n: tensor<i32>, %w: tensor<5xf32>) -> tensor<?xf32> {
  %six = "tf.Const"() {value = dense<6> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.Maximum"(%six, %n) : (tensor<i32>, tensor<i32>) -> tensor<i32>
  %1 = "tf.Minimum"(%six, %0) : (tensor<i32>, tensor<i32>) -> tensor<i32>
  %2 = "tf.Bincount"(%x, %1, %w) : (tensor<5xi32>, tensor<i32>, tensor<5xf32>) -> tensor<?xf32>
  return %2 : tensor<?xf32>
}

// CHECK-LABEL: @clamped_to_a_range
// CHECK: "stablehlo.scatter"
// CHECK: }) : (tensor<?xf32>,
func.func @clamped_to_a_range(%x: tensor<5xi32>, %n: tensor<i32>, %w: tensor<5xf32>) -> tensor<?xf32> {
  %five = "tf.Const"() {value = dense<5> : tensor<i32>} : () -> tensor<i32>
  %six = "tf.Const"() {value = dense<6> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.Maximum"(%five, %n) : (tensor<i32>, tensor<i32>) -> tensor<i32>
  %1 = "tf.Minimum"(%six, %0) : (tensor<i32>, tensor<i32>) -> tensor<i32>
  %2 = "tf.Bincount"(%x, %1, %w) : (tensor<5xi32>, tensor<i32>, tensor<5xf32>) -> tensor<?xf32>
  return %2 : tensor<?xf32>
}
