# Writes compiler_hash.cpp, which defines one hash of the contents of FILES.
foreach(file IN LISTS FILES)
  file(SHA256 ${file} hash)
  string(SHA256 all "${all}${hash}")
endforeach()
file(WRITE compiler_hash.cpp "namespace ingot {\nextern const char kCompilerHash[] = \"${all}\";\n}\n")
