file(GLOB library RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS SynthCBCTLib/*.py)

slicerMacroBuildScriptedModule(
  NAME SynthCBCT
  SCRIPTS SynthCBCT.py ${library}
  RESOURCES Resources/Icons/SynthCBCT.png
  WITH_GENERIC_TESTS
)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT SynthCBCT.py)
endif()
