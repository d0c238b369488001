foreach(name network initializers layers operators)
    sunder_test(layers_${name} SOURCES test_${name}.c rig.c USES layers runtime)
endforeach()
