sunder_module(matrix SOURCES arguments.c grid.c matrix.c move.c patch.c product.c
              USES backend base comm graph LIBRARIES OpenMP::OpenMP_C)
