cmake_minimum_required(VERSION 3.16)
project(pcc_ensemble_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Fruit.msg msg/RejectedCrop.msg msg/Truss.msg msg/TrussArray.msg
  msg/Cut.msg msg/CutArray.msg msg/Ellipsoid.msg msg/MainStem.msg msg/Structure.msg
  srv/CompleteCloud.srv srv/CompleteNext.srv
  DEPENDENCIES geometry_msgs sensor_msgs std_msgs)

# ament_python_install_package would collide with the message generator's call of it.
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME}/ config training DESTINATION ${python_dir}/${PROJECT_NAME}
  PATTERN "__pycache__" EXCLUDE PATTERN "*.pyc" EXCLUDE PATTERN "*.nb?" EXCLUDE)
install(DIRECTORY msg/ DESTINATION ${python_dir}/${PROJECT_NAME}/definitions)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)

function(install_entry_point name module function destination)
  configure_file(scripts/entry_point.py.in entry_points/${name} @ONLY)
  install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/entry_points/${name} DESTINATION ${destination})
endfunction()

foreach(node ensemble_node simulated_camera demo_listener latency_probe scorer bag_starter
    pick_ripest)
  install_entry_point(${node} ros.main ${node} lib/${PROJECT_NAME})
endforeach()
install_entry_point(pcc-ensemble cli.main main bin)
install_entry_point(pcc-ensemble-train training.__main__ main bin)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  # Run elsewhere than the source tree, which would hide the generated messages.
  ament_add_pytest_test(tests test TIMEOUT 1800 WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
    PYTHON_EXECUTABLE python3)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
