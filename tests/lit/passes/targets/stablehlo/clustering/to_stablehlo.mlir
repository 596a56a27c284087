// RUN: conv-opt %s --cluster --to-stablehlo --report 2>%t | filecheck %s
// RUN: filecheck %s --check-prefix=REPORT --input-file=%t
// RUN: conv-opt %s --cluster --report=json -o /dev/null 2>&1 | filecheck %s --check-prefix=JSON

!t = tensor<2xf32>

// CHECK-LABEL: func.func @main(
// CHECK-NEXT: %0 = call @cluster_0(%arg0) {_XlaMustCompile = true}
// CHECK-NEXT: %1 = "tf.Mystery"(%0)
// CHECK-NEXT: %2 = call @cluster_1(%1)
// CHECK-NOT: "tf.
// CHECK: stablehlo.tanh
// CHECK-NOT: "tf.
func.func @main(%x: !t) -> !t {
  %0 = "tf.Tanh"(%x) : (!t) -> !t
  %1 = "tf.Neg"(%0) : (!t) -> !t
  %2 = "tf.Tanh"(%1) : (!t) -> !t
  %3 = "tf.Mystery"(%2) : (!t) -> !t
  %4 = "tf.Exp"(%3) : (!t) -> !t
  return %4 : !t
}

// REPORT: left by cluster:
// REPORT-NEXT: conv-opt does not define it
// REPORT: Clustered nodes: 4
// REPORT-NEXT: Unclustered nodes: 1
// REPORT-NEXT: Number of clusters: 2
// REPORT: unclustered size 1
// REPORT-NEXT: Mystery 1
// REPORT-NEXT: cluster 0 size 3
// REPORT-NEXT: Neg 1
// REPORT-NEXT: Tanh 2
// REPORT-NEXT: cluster 1 size 1
// REPORT-NEXT: Exp 1

// JSON: "clustered_nodes": 4,
// JSON-NEXT: "unclustered_nodes": 1,
// JSON: "function": "cluster_0",
// JSON-NEXT: "size": 3,
// JSON: "tf.Tanh": 2
