# cmake -DOUTPUT=FILE -DSOURCES=LIST -P SourceDigest.cmake writes a hash of the sources, as a C++ literal.
foreach(source IN LISTS SOURCES)
  file(SHA256 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 digest "${hashes}")
string(SUBSTRING ${digest} 0 12 digest)
file(WRITE ${OUTPUT} "\"${digest}\"\n")
