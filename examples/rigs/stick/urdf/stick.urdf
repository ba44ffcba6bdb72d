<?xml version="1.0"?>
<!-- A made-up five-joint arm, written the way ROS packages are. It stands straight up at zero, has no actuators,
     a wrist without limits, and a gripper that is closed at the top of its range, with one jaw a mimic. -->
<robot name="stick">
  <material name="blue"><color rgba="0.2 0.42 0.75 1"/></material>
  <material name="dark"><color rgba="0.16 0.16 0.18 1"/></material>
  <material name="pale"><color rgba="0.88 0.88 0.84 1"/></material>

  <link name="world"/>
  <joint name="mount" type="fixed"><parent link="world"/><child link="foot"/></joint>
  <link name="foot">
    <visual>
      <origin xyz="0 0 0.02"/><material name="dark"/>
      <geometry><cylinder radius="0.05" length="0.04"/></geometry>
    </visual>
  </link>
  <joint name="pan" type="revolute">
    <parent link="foot"/><child link="turret"/><origin xyz="0 0 0.04"/><axis xyz="0 0 1"/>
    <limit lower="-2.6" upper="2.6" effort="8" velocity="2.5"/>
  </joint>
  <link name="turret">
    <inertial>
      <origin xyz="0 0 0.02"/><mass value="0.2"/>
      <inertia ixx="4e-4" iyy="4e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.02"/><material name="blue"/>
      <geometry><box size="0.05 0.06 0.04"/></geometry>
    </visual>
  </link>
  <joint name="lift" type="revolute">
    <parent link="turret"/><child link="upper_arm"/><origin xyz="0 0 0.05"/><axis xyz="0 1 0"/>
    <limit lower="-1.7" upper="1.7" effort="8" velocity="2.5"/>
  </joint>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0 0 0.1"/><mass value="0.25"/>
      <inertia ixx="4e-4" iyy="4e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin rpy="1.5708 0 0"/><material name="dark"/>
      <geometry><cylinder radius="0.022" length="0.05"/></geometry>
    </visual>
    <visual>
      <origin xyz="0 0 0.1"/><material name="blue"/>
      <geometry><box size="0.025 0.035 0.2"/></geometry>
    </visual>
  </link>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/><origin xyz="0 0 0.2"/><axis xyz="0 1 0"/>
    <limit lower="-0.2" upper="2.7" effort="6" velocity="3"/>
  </joint>
  <link name="forearm">
    <inertial>
      <origin xyz="0 0 0.09"/><mass value="0.2"/>
      <inertia ixx="4e-4" iyy="4e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin rpy="1.5708 0 0"/><material name="dark"/>
      <geometry><cylinder radius="0.022" length="0.05"/></geometry>
    </visual>
    <visual>
      <origin xyz="0 0 0.09"/><material name="blue"/>
      <geometry><box size="0.022 0.03 0.18"/></geometry>
    </visual>
  </link>
  <joint name="pitch" type="revolute">
    <parent link="forearm"/><child link="wrist"/><origin xyz="0 0 0.18"/><axis xyz="0 1 0"/>
    <limit lower="-1.9" upper="1.9" effort="3" velocity="4"/>
  </joint>
  <link name="wrist">
    <inertial>
      <origin xyz="0 0 0.02"/><mass value="0.08"/>
      <inertia ixx="4e-4" iyy="4e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin rpy="1.5708 0 0"/><material name="dark"/>
      <geometry><cylinder radius="0.022" length="0.05"/></geometry>
    </visual>
    <visual>
      <origin xyz="0 0 0.025"/><material name="blue"/>
      <geometry><cylinder radius="0.015" length="0.04"/></geometry>
    </visual>
  </link>
  <joint name="roll" type="continuous">
    <parent link="wrist"/><child link="palm"/><origin xyz="0 0 0.045"/><axis xyz="0 0 1"/>
    <limit effort="2" velocity="5"/>
  </joint>
  <link name="palm">
    <inertial>
      <origin xyz="0 0 0.01"/><mass value="0.1"/>
      <inertia ixx="4e-4" iyy="4e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.01"/><material name="dark"/>
      <geometry><box size="0.03 0.09 0.02"/></geometry>
    </visual>
  </link>
  <joint name="grip" type="prismatic">
    <parent link="palm"/><child link="left_jaw"/><origin xyz="0 0.03 0.02"/><axis xyz="0 -1 0"/>
    <limit lower="0" upper="0.03" effort="20" velocity="0.15"/>
  </joint>
  <link name="left_jaw">
    <visual>
      <origin xyz="0 0 0"/><material name="pale"/>
      <geometry><mesh filename="package://stick_description/meshes/jaw.obj" scale="0.001 0.001 0.001"/></geometry>
    </visual>
  </link>
  <joint name="grip_mirror" type="prismatic">
    <parent link="palm"/><child link="right_jaw"/><origin xyz="0 -0.03 0.02"/><axis xyz="0 -1 0"/>
    <limit lower="-0.03" upper="0" effort="20" velocity="0.15"/><mimic joint="grip" multiplier="-1"/>
  </joint>
  <link name="right_jaw">
    <visual>
      <origin rpy="0 0 3.14159265"/><material name="pale"/>
      <geometry><mesh filename="package://stick_description/meshes/jaw.obj" scale="0.001 0.001 0.001"/></geometry>
    </visual>
  </link>
</robot>
