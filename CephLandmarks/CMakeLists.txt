file(GLOB library RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS CephLandmarksLib/*.py)

slicerMacroBuildScriptedModule(
  NAME CephLandmarks
  SCRIPTS CephLandmarks.py ${library}
  RESOURCES Resources/Icons/CephLandmarks.png
  WITH_GENERIC_TESTS
)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT CephLandmarks.py)
endif()
