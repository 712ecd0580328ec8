# compile_by_folder(TARGET): the target's files in each folder are compiled as one, since most of a file's time goes to
# the libraries' headers. So two files in a folder cannot give one private name to different things.
function(compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${SPIKEFIT_BY_FOLDER} UNITY_BUILD_MODE GROUP)
endfunction()

# spikefit_layer(NAME LIBRARY...): the static library spikefit_NAME, from the .cpp files of this folder and those
# under it. It leaves out any main.cpp, and the folders that have a CMakeLists.txt of their own.
function(spikefit_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  file(GLOB_RECURSE lists CONFIGURE_DEPENDS CMakeLists.txt)
  list(REMOVE_ITEM lists ${CMAKE_CURRENT_LIST_FILE})
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    file(GLOB_RECURSE others ${folder}/*.cpp)
    list(REMOVE_ITEM sources ${others})
  endforeach()
  add_library(spikefit_${name} STATIC ${sources})
  target_link_libraries(spikefit_${name} PUBLIC ${ARGN})
  compile_by_folder(spikefit_${name})
endfunction()

# spikefit_test(NAME [SANITIZED] LIBRARY...): the GoogleTest program test_NAME, from this folder's .cpp files.
# SANITIZED also runs it in the sanitize preset.
function(spikefit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg SANITIZED "" "")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(test_${name} PRIVATE ${arg_UNPARSED_ARGUMENTS} GTest::gmock_main)
  # Tests compile for longer than they run.
  target_compile_options(test_${name} PRIVATE -O0)
  compile_by_folder(test_${name})
  add_test(NAME ${name} COMMAND test_${name} --gtest_brief=1)
  if(arg_SANITIZED)
    set_tests_properties(${name} PROPERTIES LABELS sanitized)
    add_dependencies(sanitized_tests test_${name})
  endif()
endfunction()
