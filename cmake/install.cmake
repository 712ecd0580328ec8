# spikefit's own files. scripts/package adds the CUDA module and the libraries, and sets every search path.
install(PROGRAMS $<TARGET_FILE:spikefit> $<TARGET_FILE:spikefit-worker> $<TARGET_FILE:spikefit-probe> DESTINATION bin)
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/ DESTINATION lib USE_SOURCE_PERMISSIONS
        FILES_MATCHING PATTERN "libspikefit*.so" PATTERN libspikefit_cuda.so EXCLUDE)
install(DIRECTORY include/spikefit DESTINATION include)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(spikefit-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/spikefit-config.cmake ${PROJECT_BINARY_DIR}/spikefit-config-version.cmake
        DESTINATION lib/cmake/spikefit)

install(FILES package/spikefit.service DESTINATION share/systemd/user)
install(FILES reference/model.py DESTINATION share/spikefit/reference)
install(FILES README.md README.ja.md CHANGELOG.md DESTINATION share/doc/spikefit OPTIONAL)
install(DIRECTORY docs examples DESTINATION share/doc/spikefit PATTERN __pycache__ EXCLUDE)
