<!-- One Franka Emika Panda with a Robotiq 2F-85 and a wrist camera, mounted as in the DROID set-up. Joint positions,
     limits, masses and the arm's servo gains are the published ones, from MuJoCo Menagerie; the shapes are simple
     stand-ins, and the wrist camera's place is an estimate. arm.py lists the names an arm needs. -->
<mujoco model="franka_arm">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 0 1" range="-2.8973 2.8973" armature="0.1" damping="1"/>
    <position forcerange="-87 87" inheritrange="1"/>
    <geom type="capsule" contype="0" conaffinity="0" mass="0" rgba="0.93 0.93 0.93 1"/>
    <default class="cover"><geom rgba="0.25 0.25 0.25 1"/></default>
    <default class="wrist"><position kp="2000" kv="200" forcerange="-12 12"/></default>
    <default class="gripper">
      <geom type="box" rgba="0.15 0.15 0.15 1"/>
      <default class="jaw"><geom group="1"/></default>
      <default class="contact"><geom type="capsule" size="0.004" group="1" contype="1"/></default>
    </default>
    <default class="linkage">
      <joint axis="-1 0 0" range="0 0.8" ref="0.8" armature="0.005" damping="0.1"/>
      <position kp="200" kv="2" forcerange="-20 20"/>
    </default>
  </default>

  <worldbody>
    <body name="link0">
      <geom type="cylinder" fromto="0 0 0 0 0 0.14" size="0.055"/>
      <geom type="box" pos="-0.056 0 0.007" size="0.088 0.0635 0.007"/>
      <geom fromto="-0.045 0 0.056 -0.004 0 0.079" size="0.062"/>
      <geom type="cylinder" fromto="-0.021 0 0.001 -0.021 0 0.069" size="0.08"/>
      <geom type="box" pos="-0.1 0.0015 0.037" euler="0 0.2 0" size="0.027 0.0565 0.029"/>
      <body name="link1" pos="0 0 0.333">
        <joint name="joint1"/>
        <inertial pos="0.004 0.002 -0.048" mass="4.97" diaginertia="0.703 0.707 0.009"/>
        <geom type="cylinder" fromto="0 0 -0.191 0 0 -0.106" size="0.054"/>
        <geom fromto="0 -0.005 -0.126 0 -0.062 -0.015" size="0.048"/>
        <geom type="cylinder" fromto="0 -0.001 0 0 -0.078 0" size="0.054"/>
        <geom type="sphere" pos="0 -0.078 0" size="0.052"/>
        <body name="link2" quat="1 -1 0 0">
          <joint name="joint2" range="-1.7628 1.7628"/>
          <inertial pos="-0.003 -0.029 0.003" mass="0.647" diaginertia="0.008 0.028 0.026"/>
          <geom type="cylinder" fromto="0 -0.193 0 0 -0.108 0" size="0.054"/>
          <geom fromto="0 -0.127 0.005 0 -0.013 0.062" size="0.046"/>
          <geom type="cylinder" fromto="0 0 0.001 0 0 0.076" size="0.054"/>
          <geom type="sphere" pos="0 0 0.08" size="0.051"/>
          <body name="link3" pos="0 -0.316 0" quat="1 1 0 0">
            <joint name="joint3"/>
            <inertial pos="0.028 0.039 -0.067" mass="3.229" diaginertia="0.037 0.036 0.011"/>
            <geom type="cylinder" fromto="0 0 -0.12 0 0 -0.068" size="0.054"/>
            <geom fromto="-0.002 -0.005 -0.06 0.073 0.056 -0.008" size="0.044"/>
            <geom type="cylinder" fromto="0.0815 0.001 0 0.0815 0.06 0" size="0.053"/>
            <geom type="sphere" pos="0.0825 0.062 0" size="0.052"/>
            <body name="link4" pos="0.0825 0 0" quat="1 1 0 0">
              <joint name="joint4" range="-3.0718 -0.0698"/>
              <inertial pos="-0.053 0.104 0.027" mass="3.588" diaginertia="0.026 0.02 0.028"/>
              <geom type="cylinder" fromto="-0.0815 0.124 0 -0.0815 0.067 0" size="0.054"/>
              <geom fromto="-0.083 0.062 -0.003 -0.008 0.008 0.058" size="0.046"/>
              <geom type="cylinder" fromto="0 0 0.001 0 0 0.066" size="0.053"/>
              <geom type="sphere" pos="0 0 0.063" size="0.052"/>
              <body name="link5" pos="-0.0825 0.384 0" quat="1 -1 0 0">
                <joint name="joint5"/>
                <inertial pos="-0.012 0.041 -0.038" mass="1.226" diaginertia="0.036 0.029 0.009"/>
                <geom type="cylinder" fromto="0 0 -0.258 0 0 -0.195" size="0.054"/>
                <geom fromto="0 0.004 -0.208 0 0.052 -0.18" size="0.04"/>
                <geom type="cylinder" fromto="0 0.017 0 0 0.09 0" size="0.047"/>
                <geom class="cover" type="cylinder" fromto="0 0.09 0 0 0.111 0" size="0.047"/>
                <geom type="sphere" pos="0 0.083 0" size="0.049"/>
                <geom fromto="0.01 0.076 -0.162 0.01 0.098 -0.03" size="0.02"/>
                <geom fromto="-0.013 0.076 -0.161 -0.013 0.098 -0.031" size="0.018"/>
                <body name="link6" quat="1 1 0 0">
                  <joint name="joint6" range="-0.0175 3.7525"/>
                  <inertial pos="0.06 -0.014 -0.011" mass="1.667" diaginertia="0.002 0.0044 0.0054"/>
                  <geom type="cylinder" fromto="0 0 -0.015 0 0 0.046" size="0.047"/>
                  <geom type="cylinder" fromto="0.087 -0.051 0 0.087 0.031 0" size="0.043"/>
                  <geom fromto="0.029 -0.005 0.022 0.066 0.043 0.005" size="0.038"/>
                  <geom type="sphere" pos="0.088 0.038 0" size="0.042"/>
                  <body name="link7" pos="0.088 0 0" quat="1 1 0 0">
                    <joint name="joint7"/>
                    <inertial pos="0.011 -0.004 0.062" mass="0.736" diaginertia="0.0125 0.01 0.0048"/>
                    <geom type="cylinder" fromto="0 0 0.052 0 0 0.106" size="0.044"/>
                    <geom type="cylinder" fromto="0.035 0.036 0.069 0.035 0.036 0.097" size="0.036"/>
                    <body name="hand" pos="0 0 0.107">
                      <inertial pos="0 0 0.046" mass="0.777" diaginertia="2.6e-4 2.3e-4 1.5e-4"/>
                      <geom class="gripper" type="cylinder" fromto="0 0 0 0 0 0.047" size="0.037"/>
                      <geom class="gripper" type="cylinder" fromto="-0.011 0 0.063 0.011 0 0.063" size="0.038"/>
                      <site name="tip" pos="0 0 0.1558"/>
                      <site name="pinch" pos="0 0 0.1694" xyaxes="0 0 1 0 -1 0"/>
                      <body name="camera">
                        <geom type="box" pos="-0.052 0 0.003" size="0.02 0.03 0.003"/>
                        <geom type="box" pos="-0.082 -0.003 0.002" euler="0 0.393 0" size="0.017 0.064 0.014"/>
                        <camera name="wrist" pos="-0.075 0.028 0.017" xyaxes="0 -1 0 -0.9239 0 0.3827" fovy="53"/>
                      </body>
                      <!-- Drawn open. Each side's three joints turn together, which keeps the pads parallel. -->
                      <body name="driver_a" pos="0 0.0306 0.0657">
                        <joint name="driver_a" class="linkage"/>
                        <geom class="jaw" pos="0 0.015 0" euler="-0.13 0 0" size="0.0105 0.021 0.0055" mass="0.009" rgba="0.46 0.46 0.46 1"/>
                        <geom class="jaw" pos="0 0.0345 0.02" euler="-0.115 0 0" size="0.013 0.006 0.03" mass="0.014"/>
                      </body>
                      <body name="spring_link_a" pos="0 0.0132 0.0717">
                        <joint name="spring_link_a" class="linkage"/>
                        <geom class="jaw" pos="0 0.0185 0.022" euler="-0.699 0 0" size="0.0185 0.006 0.033" mass="0.022"/>
                        <body name="finger_a" pos="0 0.037 0.044">
                          <joint name="finger_a" class="linkage" axis="1 0 0"/>
                          <geom class="jaw" pos="0 0.008 -0.002" euler="-0.35 0 0" size="0.0125 0.015 0.007" mass="0.016"/>
                          <geom class="jaw" pos="0 -0.0015 0.011" size="0.0105 0.005 0.012"/>
                          <geom class="jaw" pos="0 -0.0037 0.024" size="0.011 0.0036 0.0172"/>
                          <geom name="finger_a" class="contact" fromto="0 -0.0034 0.01 0 -0.0034 0.0405"/>
                        </body>
                      </body>
                      <body name="driver_b" pos="0 -0.0306 0.0657" quat="0 0 0 1">
                        <joint name="driver_b" class="linkage"/>
                        <geom class="jaw" pos="0 0.015 0" euler="-0.13 0 0" size="0.0105 0.021 0.0055" mass="0.009" rgba="0.46 0.46 0.46 1"/>
                        <geom class="jaw" pos="0 0.0345 0.02" euler="-0.115 0 0" size="0.013 0.006 0.03" mass="0.014"/>
                      </body>
                      <body name="spring_link_b" pos="0 -0.0132 0.0717" quat="0 0 0 1">
                        <joint name="spring_link_b" class="linkage"/>
                        <geom class="jaw" pos="0 0.0185 0.022" euler="-0.699 0 0" size="0.0185 0.006 0.033" mass="0.022"/>
                        <body name="finger_b" pos="0 0.037 0.044">
                          <joint name="finger_b" class="linkage" axis="1 0 0"/>
                          <geom class="jaw" pos="0 0.008 -0.002" euler="-0.35 0 0" size="0.0125 0.015 0.007" mass="0.016"/>
                          <geom class="jaw" pos="0 -0.0015 0.011" size="0.0105 0.005 0.012"/>
                          <geom class="jaw" pos="0 -0.0037 0.024" size="0.011 0.0036 0.0172"/>
                          <geom name="finger_b" class="contact" fromto="0 -0.0034 0.01 0 -0.0034 0.0405"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position name="joint1" joint="joint1" kp="4500" kv="450"/>
    <position name="joint2" joint="joint2" kp="4500" kv="450"/>
    <position name="joint3" joint="joint3" kp="3500" kv="350"/>
    <position name="joint4" joint="joint4" kp="3500" kv="350"/>
    <position name="joint5" joint="joint5" class="wrist"/>
    <position name="joint6" joint="joint6" class="wrist"/>
    <position name="joint7" joint="joint7" class="wrist"/>
    <position name="driver_a" joint="driver_a" class="linkage"/>
    <position name="spring_link_a" joint="spring_link_a" class="linkage"/>
    <position name="finger_a" joint="finger_a" class="linkage"/>
    <position name="driver_b" joint="driver_b" class="linkage"/>
    <position name="spring_link_b" joint="spring_link_b" class="linkage"/>
    <position name="finger_b" joint="finger_b" class="linkage"/>
  </actuator>
</mujoco>
