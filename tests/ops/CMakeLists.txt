add_library(op_harness STATIC cases.c harness.c)
target_include_directories(op_harness PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(op_harness PUBLIC sunder_runtime PkgConfig::CMOCKA)

sunder_test(ops SOURCES test_ops.c LIBRARIES op_harness)
sunder_test(kernels SOURCES test_kernels.c LIBRARIES op_harness)
sunder_test(inverse SOURCES test_inverse.c LIBRARIES op_harness)
sunder_test(splits SOURCES test_splits.c LIBRARIES op_harness RANKS 4)
sunder_test(winograd SOURCES test_winograd.c LIBRARIES op_harness)
