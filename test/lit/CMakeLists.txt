# `check-lit` runs the tests in this folder. To run a few, give lit their paths under build/test/lit.

find_program(TILEWRIGHT_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_custom_target(check-lit
  COMMAND ${TILEWRIGHT_LIT} --succinct --verbose --no-progress-bar ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS tile-opt
  VERBATIM)
