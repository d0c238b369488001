# Helpers, which the tests of the API and of the program use too.
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
add_library(test_scratch STATIC scratch.c)
target_include_directories(test_scratch PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_scratch PUBLIC sunder_format PkgConfig::JANSSON PkgConfig::CMOCKA)
add_library(test_outcome STATIC outcome.c)
target_link_libraries(test_outcome PUBLIC test_scratch sunder_api)

foreach(subject loop run_folder callbacks weights options plan precision micro_batches)
    sunder_test(train_${subject} SOURCES test_${subject}.c LIBRARIES test_outcome)
endforeach()
sunder_test(train_parallel SOURCES test_parallel.c LIBRARIES test_outcome MPI::MPI_C RANKS 5)
sunder_test(train_memory_limit SOURCES test_memory_limit.c LIBRARIES test_outcome MPI::MPI_C RANKS 4)

set(wraps malloc calloc reallocarray posix_memalign vasprintf comm_agree loader_fetch executable_run)
list(TRANSFORM wraps PREPEND -Wl,--wrap=)
sunder_test(train_steps SOURCES test_steps.c USES train LIBRARIES test_scratch ${wraps})
sunder_test(train_steps_on_3 SOURCES test_steps.c USES train LIBRARIES test_scratch ${wraps} RANKS 3)

add_library(test_resumable STATIC resumable.c)
target_link_libraries(test_resumable PUBLIC test_outcome)
sunder_test(train_checkpoints SOURCES test_checkpoints.c LIBRARIES test_resumable)
target_compile_definitions(test_train_checkpoints PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures/format-1")
sunder_test(train_elastic SOURCES test_elastic.c LIBRARIES test_resumable MPI::MPI_C RANKS 4)
sunder_test(train_interruptions SOURCES test_interruptions.c LIBRARIES test_resumable)
sunder_test(train_signals SOURCES test_signals.c LIBRARIES test_resumable)
add_dependencies(test_train_signals sunder)
set_property(TEST train_signals PROPERTY ENVIRONMENT ${MPI_TEST_ENVIRONMENT} SUNDER=$<TARGET_FILE:sunder>
    MPIEXEC=${MPIEXEC_EXECUTABLE})
