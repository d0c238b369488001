sunder_test(limits_files SOURCES test_files.c USES format)
sunder_test(limits_networks SOURCES networks.c test_networks.c LIBRARIES test_outcome)

# Every build compiles it, so that the linters know how. Only the `fuzz` preset calls its hooks.
add_library(growth OBJECT test_growth.c)
target_link_libraries(growth PUBLIC sunder_train test_scratch)
if(SUNDER_FUZZ)
    target_compile_options(growth PRIVATE -fno-sanitize=all)
    sunder_test(growth SOURCES networks.c LIBRARIES growth)
endif()
