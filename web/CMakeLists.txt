# spikefit_page: the web page as a C++ table. It is built in a copy under the build folder, so that each build has
# its own node_modules, holding only what the page needs.
set(work ${CMAKE_CURRENT_BINARY_DIR})
set(table ${work}/dist/files.cpp)

if(SPIKEFIT_SANITIZE)
  file(CONFIGURE OUTPUT ${table} CONTENT [[
#include "page/files.h"
std::span<const spikefit::PageFile> spikefit::page_files() { return {}; }
]])
else()
  find_program(NPM npm REQUIRED)
  find_program(NODE node REQUIRED)
  file(GLOB manifests package.json package-lock.json .npmrc)
  file(GLOB settings index.html tsconfig.json vite.config.ts embed.ts)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)

  add_custom_command(
    OUTPUT ${work}/node_modules/.package-lock.json
    DEPENDS ${manifests}
    COMMAND ${CMAKE_COMMAND} -E copy ${manifests} ${work}
    COMMAND ${NPM} ci --omit=dev --prefer-offline --loglevel=error
    COMMENT "Installing the page's packages"
    VERBATIM)
  add_custom_command(
    OUTPUT ${table}
    DEPENDS ${work}/node_modules/.package-lock.json ${settings} ${sources}
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${work}/src
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/src ${work}/src
    COMMAND ${CMAKE_COMMAND} -E copy ${settings} ${work}
    COMMAND ${NODE} node_modules/vite/bin/vite.js build --logLevel warn
    COMMENT "Building the page"
    VERBATIM)
endif()

add_library(spikefit_page STATIC ${table})
target_include_directories(spikefit_page PUBLIC include)
