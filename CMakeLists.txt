cmake_minimum_required(VERSION 3.21)
project(sunder VERSION 0.1.0 LANGUAGES C)

option(SUNDER_MPI "Run on several ranks with MPI" ON)
option(SUNDER_DNNL "Use oneDNN for convolutions" ON)
option(SUNDER_ZLIB "Read gzipped files" ON)
option(SUNDER_LIBZIP "Read .npz files" ON)
option(SUNDER_TESTS "Build the tests" OFF)
option(SUNDER_WERROR "Treat warnings as errors" OFF)
option(SUNDER_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Modules.cmake)

find_package(PkgConfig REQUIRED)
find_package(OpenMP REQUIRED)
find_package(Threads REQUIRED)
if(SUNDER_MPI)
    find_package(MPI 3 REQUIRED COMPONENTS C)
endif()

# Each folder may use only those that its own CMakeLists.txt names.
foreach(folder base format comm graph layers optim compile backend runtime matrix data train api cli)
    if(EXISTS ${PROJECT_SOURCE_DIR}/src/${folder}/CMakeLists.txt)
        add_subdirectory(src/${folder})
    endif()
endforeach()

if(SUNDER_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
