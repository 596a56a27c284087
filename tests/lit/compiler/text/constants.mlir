// RUN: conv-opt %s | conv-opt | filecheck %s
// RUN: conv-opt %s -mlir-elide-elementsattrs-if-larger=2 | filecheck %s --check-prefix=ELIDED

// CHECK-LABEL: @floats
func.func @floats() {
  // Six digits where they read back, else nine, and hex for a whole number that needs more.
  // CHECK: dense<[5.000000e-01, 0.333333343, 1.23456775E-4, 0x4CEB79A3, 1.23456696E+10]>
  // ELIDED: dense_resource<__elided__> : tensor<5xf32>
  %0 = "tf.Const"() {value = dense<[0.5, 0.33333334, 0.00012345678, 123456789.0, 12345670000.0]> : tensor<5xf32>} : () -> tensor<5xf32>
  // CHECK: dense<[0x7F800001, 0xFF800000, -0.000000e+00]>
  %1 = "tf.Const"() {value = dense<[0x7F800001, -1.0e99, - 0.0]> : tensor<3xf32>} : () -> tensor<3xf32>
  // LLVM's last digit is not the nearest: the value is 0.0999755859375.
  // CHECK: dense<[9.997550e-02, 6.550400e+04]> : tensor<2xf16>
  // ELIDED: dense<[9.997550e-02, 6.550400e+04]>
  %2 = "tf.Const"() {value = dense<[0.1, 65504.0]> : tensor<2xf16>} : () -> tensor<2xf16>
  // CHECK: dense<1.000980e-01> : tensor<bf16>
  %3 = "tf.Const"() {value = dense<0.1> : tensor<bf16>} : () -> tensor<bf16>
  // CHECK: {array = array<f32: 0x4B800000, 1.000000e-01>, nan = 0x7F800001 : f32, wide = [0.30000000000000004, 1.000000e+00 : f32]}
  "tf.Carry"() {wide = [0.30000000000000004, 1.0 : f32], nan = 0x7F800001 : f32, array = array<f32: 16777216.0, 0.1>} : () -> ()
  return
}

// CHECK-LABEL: @splats
func.func @splats() {
  // CHECK: dense<7> : tensor<2x2xi32>
  // ELIDED: dense<7> : tensor<2x2xi32>
  %0 = "tf.Const"() {value = dense<[[7, 7], [7, 7]]> : tensor<2x2xi32>} : () -> tensor<2x2xi32>
  // CHECK: dense<1.000000e+00> : tensor<2xf32>
  %1 = "tf.Const"() {value = dense<"0x0000803f0000803F"> : tensor<2xf32>} : () -> tensor<2xf32>
  // CHECK: dense<2.500000e+00> : tensor<1000000x1000000xf32>
  %2 = "tf.Const"() {value = dense<2.5> : tensor<1000000x1000000xf32>} : () -> tensor<1000000x1000000xf32>
  // CHECK: arith.constant dense<2.500000e+00> : tensor<1000000x1000000xf32>
  %3 = arith.constant dense<2.5> : tensor<1000000x1000000xf32>
  // CHECK: dense<[0.000000e+00, -0.000000e+00]>
  %4 = "tf.Const"() {value = dense<[0.0, -0.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  return
}

// CHECK-LABEL: @others
func.func @others() {
  // CHECK: dense<[true, false, true]>
  %0 = "tf.Const"() {value = dense<"0x010001"> : tensor<3xi1>} : () -> tensor<3xi1>
  // Older MLIR packs booleans into bits.
  // CHECK: dense<[true, true, false, false, false, false, false, false, true]>
  %1 = "tf.Const"() {value = dense<"0x0301"> : tensor<9xi1>} : () -> tensor<9xi1>
  // CHECK: dense<[-1, 16]> : tensor<2xi8>
  %2 = "tf.Const"() {value = dense<[255, 0x10]> : tensor<2xi8>} : () -> tensor<2xi8>
  // CHECK: dense<[255, 16]> : tensor<2xui8>
  %3 = "tf.Const"() {value = dense<[255, 16]> : tensor<2xui8>} : () -> tensor<2xui8>
  // CHECK: dense<> : tensor<2x0xi32>
  %4 = "tf.Const"() {value = dense<[[], []]> : tensor<2x0xi32>} : () -> tensor<2x0xi32>
  // CHECK: dense<["a>b", "\C3\A9\22\0A"]>
  %5 = "tf.Const"() {value = dense<["a>b", "é\"\n"]> : tensor<2x!tf_type.string>} : () -> tensor<2x!tf_type.string>
  // CHECK: dense<(1.500000e+00,-2.000000e+00)>
  %6 = "tf.Const"() {value = dense<(1.5, -2.0)> : tensor<complex<f64>>} : () -> tensor<complex<f64>>
  // CHECK: dense_resource<bias> : tensor<2xi16>
  %7 = "tf.Const"() {value = dense_resource<bias> : tensor<2xi16>} : () -> tensor<2xi16>
  return
}

// CHECK: dialect_resources: {
// CHECK-NEXT: builtin: {
// CHECK-NEXT: bias: "0x020000000100FFFF"
// CHECK-NEXT: }
{-# dialect_resources: {builtin: {unused: "0x0100000001", bias: "0x020000000100ffff"}} #-}
