add_executable(arcline_no_exceptions no_exceptions.cpp)
target_link_libraries(arcline_no_exceptions PRIVATE arcline::arcline)
target_compile_options(arcline_no_exceptions PRIVATE -O0 -fno-exceptions -fno-rtti)
add_test(NAME Build.WithoutExceptions COMMAND arcline_no_exceptions)
set_tests_properties(Build.WithoutExceptions PROPERTIES
                     PASS_REGULAR_EXPRESSION "^arcline: sublists is 5000, but the limit is 4096\n$")

# The first error must be that complaint, when the header is included after any further flags.
function(arcline_refuse name complaint header)
  set(includes "$<TARGET_PROPERTY:arcline_no_exceptions,INCLUDE_DIRECTORIES>")
  add_test(NAME Build.${name}
           COMMAND "${CMAKE_CXX_COMPILER}" -std=c++20 -fsyntax-only -Wfatal-errors ${ARGN}
                   "-I$<JOIN:${includes},;-I>" -include arcline/${header}.hpp
                   "${CMAKE_CURRENT_SOURCE_DIR}/wrong_argument.cpp"
           COMMAND_EXPAND_LISTS)
  set_tests_properties(Build.${name} PROPERTIES
                       PASS_REGULAR_EXPRESSION "error: [^\n]*arcline: ${complaint}")
endfunction()

function(arcline_refuse_policy name parts complaint)
  arcline_refuse(APolicyWith${name} "${complaint}" policy "-DARCLINE_WRONG=policy<${parts}>")
endfunction()

function(arcline_refuse_cache name arguments complaint)
  arcline_refuse(ACacheWith${name} "${complaint}" cache "-DARCLINE_WRONG=cache<${arguments}>")
endfunction()

# In place of the host's header that has its version, there is one with the given text.
function(arcline_refuse_host name host header text)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  file(CONFIGURE OUTPUT "${folder}/${host}/${header}" CONTENT "${text}\n")
  arcline_refuse(${name} "${host}_cache needs" ${host}_cache "-I${folder}")
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  arcline_refuse_policy(ItsPartsSwapped std::mutex,tailq,single "the list needs a node type")
  arcline_refuse_policy(AListThatCannotErase unerasable,std::mutex,single "the list needs erase")
  arcline_refuse_policy(ALockThatCannotBeTried tailq,untriable,single "the lock needs bool try_lock")
  arcline_refuse_policy(SuchALockAligned tailq,cache_aligned<untriable>,single "the lock needs bool")
  arcline_refuse_policy(ASelectorThatCannotBeCalled tailq,std::mutex,int "the selector needs std::")

  arcline_refuse_cache(AReplacementForItsPolicy int,int,exact_arc "this argument must be a policy")
  arcline_refuse_cache(AListForItsReplacement int,int,default_policy,slist "the replacement must be")
  arcline_refuse_cache(NoHash bare_key,int "the key needs a hash")
  arcline_refuse_cache(NoEquality bare_key,int,default_policy,lazy_arc,bare_key_hash
                       "the key needs a const operator==")
endif()

if(TARGET arcline_hosts)
  arcline_refuse_host(AnUnsupportedRocksDB rocksdb version.h
                      "#define ROCKSDB_MAJOR 8\n#define ROCKSDB_MINOR 5")
  arcline_refuse_host(AnUnsupportedLevelDB leveldb db.h
                      "namespace leveldb { constexpr int kMajorVersion = 1, kMinorVersion = 18; }")
endif()
