// RUN: conv-opt %s -quant-insert-custom-aggregation-ops=test-case=HISTOGRAM_PERCENTILE \
// RUN:   -tf-stablehlo-insert-calibration-statistics-saver='calibration-data-dir=stats aggregator-ops-to-ignore=composite_matmul_fn_1_arg_1_calibration_method_3' \
// RUN:   | filecheck %s

// A value between two layers is recorded once. Constants are not.
// CHECK-LABEL: @two_layers
// CHECK: "tf.CustomAggregator"(%arg1) <{calibration_method = 3 : i32, id = "composite_matmul_fn_1_arg_1_calibration_method_3", max_percentile = 9.999900e+01 : f32, min_percentile = 1.000000e-03 : f32, num_bins = 512 : i32}>
// CHECK: "tf.CustomAggregator"(%arg0) {{.*}}id = "composite_matmul_fn_1_arg_0_calibration_method_3"
// CHECK: f = @composite_matmul_fn_1
// CHECK-NEXT: id = "composite_matmul_fn_2_arg_0_calibration_method_3"
// CHECK-NEXT: f = @composite_matmul_fn_2
// CHECK-NEXT: id = "composite_matmul_fn_2_calibration_method_3"
// CHECK-NEXT: "tf.CalibrationStatisticsSaver"{{.*}} <{calibration_methods = [3 : i32, 3 : i32, 3 : i32], ids = ["composite_matmul_fn_1_arg_0_{{.*}}"], output_file_path = "stats/two_layers_0.pb"}>
// CHECK-NEXT: return
func.func @two_layers(%x: tensor<2x2xf32>, %y: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = "tf.Const"() {value = dense<0.5> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %0 = "tf.PartitionedCall"(%x, %y) {f = @composite_matmul_fn_1, _tfl_quant_trait = "fully_quantizable"} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = "tf.PartitionedCall"(%0, %w) {f = @composite_matmul_fn_2, _tfl_quant_trait = "fully_quantizable"} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %1 : tensor<2x2xf32>
}

// CHECK-LABEL: @in_a_branch
// CHECK: "tf.IfRegion"(%arg0) <{is_stateless = false}>
// CHECK: id = "composite_dot_general_fn_calibration_method_3"
// CHECK-NEXT: output_file_path = "stats/in_a_branch_0.pb"
// CHECK-NEXT: "tf.Yield"
// CHECK: output_file_path = "stats/in_a_branch_1.pb"
// CHECK-NEXT: return
func.func @in_a_branch(%c: tensor<i1>, %x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = "tf.IfRegion"(%c) <{is_stateless = true}> ({
    %1 = "tf.XlaCallModule"(%x) {_original_entry_function = "composite_dot_general_fn", _quantization_method = "static_range_ptq {}"} : (tensor<2x2xf32>) -> tensor<2x2xf32>
    "tf.Yield"(%1) : (tensor<2x2xf32>) -> ()
  }, {
    "tf.Yield"(%x) : (tensor<2x2xf32>) -> ()
  }) : (tensor<i1>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// CHECK-LABEL: @not_marked
// CHECK-NEXT: "tf.PartitionedCall"(%arg0, %arg0)
// CHECK-NEXT: return
func.func @not_marked(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = "tf.PartitionedCall"(%x, %x) {f = @composite_matmul_fn_1} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

func.func private @composite_matmul_fn_1(tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
func.func private @composite_matmul_fn_2(tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
