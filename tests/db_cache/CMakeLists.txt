# ThreadSanitizer cannot see the atomics inside the databases' libraries.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  set(on_real_databases databases_test.cpp)
endif()
arcline_add_tests(arcline_database_tests
  SOURCES interface_test.cpp ${on_real_databases}
  FLAGS -O0
  LIBRARIES arcline_hosts)
