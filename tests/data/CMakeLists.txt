sunder_test(data SOURCES test_data.c USES data)
sunder_test(view SOURCES test_view.c USES data)

if(SUNDER_HDF5)
    sunder_test(hdf5 SOURCES test_hdf5.c USES data)
endif()
