<!-- One ALOHA 2 arm (a Trossen ViperX 300). Joint positions, limits, masses and servo gains are the published
     ones, from MuJoCo Menagerie; the shapes are simple stand-ins. arm.py lists the names an arm needs. -->
<mujoco model="aloha_arm">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 1 0" actuatorfrcrange="-35 35"/>
    <position inheritrange="1"/>
    <geom type="box" contype="0" conaffinity="0" mass="0" rgba="0.17 0.17 0.18 1"/>
    <default class="tube"><geom rgba="0.27 0.27 0.29 1"/></default>
    <default class="bolt"><geom type="cylinder" rgba="0.62 0.63 0.65 1"/></default>
    <default class="jaw"><geom group="1" rgba="0.85 0.42 0.12 1"/></default>
    <default class="contact"><geom type="capsule" size="0.004" group="1" contype="1" rgba="0.2 0.2 0.2 1"/></default>
    <default class="slide">
      <joint type="slide" range="0 0.0293" armature="0.243" damping="40"/>
      <position kp="2000" kv="124"/>
    </default>
  </default>

  <worldbody>
    <body name="base">
      <geom pos="-0.04 0 -0.008" size="0.13 0.095 0.012" class="tube"/>
      <geom pos="-0.09 0 0.025" size="0.06 0.05 0.025"/>
      <geom type="cylinder" pos="0 0 0.038" size="0.068 0.036"/>
      <body name="shoulder" pos="0 0 0.079">
        <joint name="waist" axis="0 0 1" range="-3.14158 3.14158" damping="5.76"/>
        <geom type="cylinder" size="0.055 0.005" class="tube"/>
        <geom pos="0 0 0.034" size="0.022 0.048 0.03" mass="0.80"/>
        <geom class="bolt" fromto="0 -0.057 0.04805 0 0.057 0.04805" size="0.013"/>
        <body name="upper_arm" pos="0 0 0.04805">
          <joint name="shoulder" range="-1.85005 1.25664" armature="0.395" damping="20" actuatorfrcrange="-144 144"/>
          <geom pos="0 0.052 0.016" size="0.017 0.002 0.032"/>
          <geom pos="0 -0.052 0.016" size="0.017 0.002 0.032"/>
          <geom pos="0 0 0.048" size="0.017 0.054 0.003"/>
          <geom pos="0 0 0.17" size="0.011 0.02 0.12" class="tube" mass="0.29"/>
          <geom pos="0.028 0 0.3" size="0.045 0.046 0.021" mass="0.5"/>
          <geom class="bolt" fromto="0.05955 -0.055 0.3 0.05955 0.055 0.3" size="0.013"/>
          <body name="upper_forearm" pos="0.05955 0 0.3">
            <joint name="elbow" range="-1.76278 1.6057" armature="0.383" damping="18.49" actuatorfrcrange="-59 59"/>
            <geom pos="0.014 0.05 0" size="0.03 0.002 0.017"/>
            <geom pos="0.014 -0.05 0" size="0.03 0.002 0.017"/>
            <geom pos="0.044 0 0" size="0.003 0.052 0.017"/>
            <geom pos="0.12 0 0" size="0.078 0.02 0.011" class="tube" mass="0.32"/>
            <body name="lower_forearm" pos="0.2 0 0">
              <joint name="forearm_roll" axis="1 0 0" range="-3.14158 3.14158" armature="0.14" damping="6.78"
                     actuatorfrcrange="-22 22"/>
              <geom pos="0.022 0.008 0" size="0.022 0.03 0.018"/>
              <geom pos="0.08 0 0" size="0.034 0.023 0.017" mass="0.41"/>
              <geom class="bolt" fromto="0.1 -0.03 0 0.1 0.03 0" size="0.012"/>
              <body name="wrist" pos="0.1 0 0">
                <joint name="wrist_angle" range="-1.8675 2.23402" armature="0.008" damping="6.28"/>
                <geom pos="0.012 0 0" size="0.022 0.027 0.013" class="tube"/>
                <geom pos="0.051 0 0.01" size="0.018 0.015 0.024" mass="0.115"/>
                <body name="hand" pos="0.069744 0 0">
                  <joint name="wrist_rotate" axis="1 0 0" range="-3.14158 3.14158" damping="1.2"/>
                  <geom pos="0.022 0 0.003" size="0.022 0.026 0.022" mass="0.67"/>
                  <geom pos="0.05 0 0" size="0.006 0.06 0.016" class="tube"/>
                  <geom pos="0.008 0 0.05" size="0.003 0.014 0.03"/>
                  <geom pos="0.012 0 0.0885" euler="0 0.436 0" size="0.011 0.021 0.021" rgba="0.62 0.63 0.65 1"/>
                  <camera name="wrist" pos="0.025 0 0.0825" xyaxes="0 -1 0 0.4226 0 0.9063" fovy="58"/>
                  <site name="tip" pos="0.13 0 -0.003"/>
                  <site name="pinch" pos="0.1414 0 -0.003"/>
                  <body name="finger_a" pos="0.056 0 -0.003">
                    <joint name="finger_a" class="slide" axis="0 1 0"/>
                    <geom class="jaw" pos="0.014 0.013 0.002" size="0.014 0.008 0.014" mass="0.086"/>
                    <geom class="jaw" pos="0.05 0.0075 0.001" euler="0 0 -0.1" size="0.027 0.004 0.008"/>
                    <geom name="finger_a" class="contact" fromto="0.03 0.008 0 0.0854 0.004 0"/>
                  </body>
                  <body name="finger_b" pos="0.056 0 -0.003">
                    <joint name="finger_b" class="slide" axis="0 -1 0"/>
                    <geom class="jaw" pos="0.014 -0.013 0.002" size="0.014 0.008 0.014" mass="0.086"/>
                    <geom class="jaw" pos="0.05 -0.0075 0.001" euler="0 0 0.1" size="0.027 0.004 0.008"/>
                    <geom name="finger_b" class="contact" fromto="0.03 -0.008 0 0.0854 -0.004 0"/>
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
    <position name="waist" joint="waist" kp="43"/>
    <position name="shoulder" joint="shoulder" kp="265"/>
    <position name="elbow" joint="elbow" kp="227"/>
    <position name="forearm_roll" joint="forearm_roll" kp="78"/>
    <position name="wrist_angle" joint="wrist_angle" kp="37"/>
    <position name="wrist_rotate" joint="wrist_rotate" kp="10.4"/>
    <position name="finger_a" joint="finger_a" class="slide"/>
    <position name="finger_b" joint="finger_b" class="slide"/>
  </actuator>
</mujoco>
