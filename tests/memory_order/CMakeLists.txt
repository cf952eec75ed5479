function(arcline_check_pins name expected)
  add_test(NAME MemoryOrder.${name}
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" "${CMAKE_CURRENT_SOURCE_DIR}/pins.pml" ${ARGN})
  set_tests_properties(MemoryOrder.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}"
                       FAIL_REGULAR_EXPRESSION "depth too small")
endfunction()

arcline_check_pins(ThePinProtocolIsSafeWithStoreBuffers "errors: 0")
foreach(weakening WEAK_FILL WEAK_MARK WEAK_UNLINK WEAK_RELEASE NO_RECHECK NO_CONFIRM)
  arcline_check_pins(ItFailsWith_${weakening} "assertion violated" -D${weakening})
endforeach()
