add_library(small_host MODULE small_host.cpp)
target_link_libraries(small_host PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(small_host PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand-in)
