# sunder_module(NAME SOURCES ... [USES other modules] [LIBRARIES outside libraries])
# A folder under src/ is one static library, sunder_NAME.
function(sunder_module name)
    cmake_parse_arguments(ARG "" "" "SOURCES;USES;LIBRARIES" ${ARGN})
    list(TRANSFORM ARG_USES PREPEND sunder_)
    add_library(sunder_${name} STATIC ${ARG_SOURCES})
    target_include_directories(sunder_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(sunder_${name} PUBLIC ${ARG_USES} ${ARG_LIBRARIES})
endfunction()
