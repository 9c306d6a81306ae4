# The `package` target: one .deb of all that `cmake --install` installs.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Ingot project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Compiles ONNX and TFLite models and runs them on edge devices")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)  # It also has ldconfig run after installing.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "clang-22 | clang-19, lld-22 | lld-19, libdlpack-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "qemu-user, qemu-system-arm, openssh-client, adb")
include(CPack)
