# What find_package(rocefab) gives: the target rocefab::rocefab, and rocefab_add_test.
# docs/integrations.md is their manual.

if(CMAKE_VERSION VERSION_LESS 3.18)
  set(rocefab_FOUND FALSE)
  set(rocefab_NOT_FOUND_MESSAGE "rocefab needs CMake 3.18 or later")
  return()
endif()

cmake_policy(PUSH)
cmake_policy(VERSION 3.18)

if(NOT TARGET rocefab::rocefab)
  get_filename_component(_rocefab_program "${CMAKE_CURRENT_LIST_DIR}/../../../bin/rocefab" ABSOLUTE)
  add_executable(rocefab::rocefab IMPORTED)
  set_target_properties(rocefab::rocefab PROPERTIES IMPORTED_LOCATION "${_rocefab_program}")
  unset(_rocefab_program)
endif()

# rocefab_add_test(NAME name [OPTIONS option...] COMMAND word...)
# rocefab_add_test(NAME name [OPTIONS option...] SERVER word... CLIENT word...)
#
# Either form may also have add_test's WORKING_DIRECTORY and CONFIGURATIONS.
#
# A CMake list would split or drop some words, such as "a;b", "[" and "". So each section is kept as
# code that refers to the arguments, like ` "${ARGV3}" "${ARGV4}"`, and that code is evaluated.
function(rocefab_add_test)
  set(keywords NAME OPTIONS COMMAND SERVER CLIENT)
  foreach(section IN LISTS keywords ITEMS stray add_test)
    set(code_${section} "")
    set(count_${section} 0)
  endforeach()

  set(section stray)
  set(index 0)
  while(index LESS ARGC)
    set(word "${ARGV${index}}")
    if(word IN_LIST keywords)
      set(section "${word}")
    elseif(word STREQUAL "COMMAND_EXPAND_LISTS")
      # run-test.sh tells the sections apart by their numbers of words.
      message(FATAL_ERROR "rocefab_add_test does not take COMMAND_EXPAND_LISTS")
    else()
      if(word MATCHES "^(WORKING_DIRECTORY|CONFIGURATIONS)$")
        set(section add_test)
      elseif(section STREQUAL "NAME")
        set(name "${word}")
      elseif(section MATCHES "COMMAND|SERVER|CLIENT" AND count_${section} EQUAL 0 AND TARGET "${word}")
        get_target_property(type "${word}" TYPE)
        if(type STREQUAL "EXECUTABLE")
          set(ARGV${index} "$<TARGET_FILE:${word}>")
        endif()
      endif()
      string(APPEND code_${section} " \"\${ARGV${index}}\"")
      math(EXPR count_${section} "${count_${section}} + 1")
    endif()
    math(EXPR index "${index} + 1")
  endwhile()

  if(count_stray OR NOT count_NAME EQUAL 1 OR
     NOT ((count_COMMAND AND NOT count_SERVER AND NOT count_CLIENT) OR
          (count_SERVER AND count_CLIENT AND NOT count_COMMAND)))
    message(FATAL_ERROR "rocefab_add_test takes one NAME, and either COMMAND or both SERVER and CLIENT")
  endif()

  # A name that is not a short and plain file name gets a hash, so that two tests never share a folder.
  string(REGEX REPLACE "^[.]|[^A-Za-z0-9_.-]" "_" folder "${name}")
  string(SUBSTRING "${folder}" 0 200 folder)
  if(NOT folder STREQUAL name)
    string(MD5 hash "${name}")
    string(SUBSTRING "${hash}" 0 8 hash)
    string(APPEND folder "-${hash}")
  endif()

  cmake_language(EVAL CODE "add_test(NAME ${code_NAME} COMMAND
    \"\${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run-test.sh\" $<TARGET_FILE:rocefab::rocefab>
    \"\${CMAKE_CURRENT_BINARY_DIR}/rocefab-results/\${folder}\" ${count_OPTIONS} ${count_SERVER}
    ${code_OPTIONS} ${code_COMMAND} ${code_SERVER} ${code_CLIENT} ${code_add_test})")
endfunction()

cmake_policy(POP)
