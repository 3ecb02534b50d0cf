cmake_minimum_required(VERSION 3.28)

project(SynthCeph)

set(EXTENSION_HOMEPAGE "" CACHE STRING "The address of the published repository")
set(EXTENSION_CONTRIBUTORS "The SynthCeph project")
set(EXTENSION_DESCRIPTION "Synthetic CBCT from ZTE MRI, and cephalometric landmarks from CBCT. Research software, not a medical device.")
set(EXTENSION_ICONURL "${EXTENSION_HOMEPAGE}/raw/main/Resources/SynthCeph.png")
set(EXTENSION_SCREENSHOTURLS "${EXTENSION_HOMEPAGE}/raw/main/Resources/overview.jpg")
set(EXTENSION_DEPENDS "PyTorch")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(SynthCBCT)
add_subdirectory(CephLandmarks)

# The shared package goes beside the modules, in the one folder that Slicer puts on the path.
file(GLOB_RECURSE scripts RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS synthceph/*.py)
file(GLOB_RECURSE resources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS synthceph/*)
list(FILTER resources EXCLUDE REGEX "\\.pyc?$")
slicerMacroBuildScriptedModule(NAME SynthCephPackage SCRIPTS ${scripts} RESOURCES ${resources})

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
