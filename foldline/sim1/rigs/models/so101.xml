<!-- One SO-101 arm. Joint positions, limits, masses and servo gains are the published ones, from The Robot
     Studio; the shapes are simple stand-ins, and the wrist camera's place is an estimate. arm.py lists
     the names an arm needs. -->
<mujoco model="so101_arm">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 1 0" damping="0.6" armature="0.028"/>
    <position kp="998.22" kv="2.731" forcerange="-3.35 3.35" inheritrange="1"/>
    <geom type="box" contype="0" conaffinity="0" mass="0" rgba="0.95 0.76 0.14 1"/>
    <default class="servo"><geom rgba="0.12 0.12 0.13 1"/></default>
    <default class="jaw"><geom group="1"/></default>
    <default class="contact"><geom type="capsule" size="0.004" group="1" contype="1"/></default>
  </default>

  <worldbody>
    <body name="base">
      <geom pos="0.021 0 0.007" size="0.043 0.055 0.008"/>
      <geom pos="-0.005 0 0.04" size="0.022 0.024 0.029"/>
      <geom class="servo" pos="0.026 0 0.044" size="0.023 0.0124 0.02"/>
      <body name="shoulder" pos="0.038835 0 0.0624">
        <joint name="shoulder_pan" axis="0 0 -1" range="-1.91986 1.91986"/>
        <geom pos="0.017 0 0.008" size="0.03 0.023 0.005"/>
        <geom pos="0.038 0 -0.019" size="0.009 0.021 0.026"/>
        <geom pos="0.031 0 0.025" size="0.018 0.026 0.013" mass="0.045"/>
        <geom class="servo" pos="0.0304 0 0.042" size="0.0124 0.02 0.023" mass="0.055"/>
        <body name="upper_arm" pos="0.0304 0 0.0542">
          <joint name="shoulder_lift" range="-1.74533 1.74533"/>
          <geom pos="0 0.028 0.055" size="0.012 0.004 0.067"/>
          <geom pos="0 -0.028 0.055" size="0.012 0.004 0.067"/>
          <geom pos="0 0 0.07" size="0.01 0.025 0.022" mass="0.048"/>
          <geom class="servo" pos="0.0155 0 0.1126" size="0.0227 0.02 0.0124" mass="0.055"/>
          <body name="lower_arm" pos="0.028 0 0.11257">
            <joint name="elbow_flex" range="-1.69 1.69"/>
            <geom pos="0.045 0.026 0" size="0.057 0.004 0.0115"/>
            <geom pos="0.045 -0.026 0" size="0.057 0.004 0.0115"/>
            <geom pos="0.064 0 0" size="0.022 0.023 0.01" mass="0.049"/>
            <geom pos="0.105 0 0.0035" size="0.014 0.028 0.018"/>
            <geom class="servo" pos="0.1224 0 0.0052" size="0.0227 0.02 0.0124" mass="0.055"/>
            <body name="wrist" pos="0.1349 0 0.0052">
              <joint name="wrist_flex" range="-1.65806 1.65806"/>
              <geom pos="0.012 0.024 0" size="0.024 0.0035 0.013"/>
              <geom pos="0.012 -0.024 0" size="0.024 0.0035 0.013"/>
              <geom pos="0.028 0 0" size="0.008 0.026 0.017" mass="0.024"/>
              <geom class="servo" pos="0.042 0.01 0" size="0.019 0.0227 0.0124" mass="0.055"/>
              <body name="hand" pos="0.0611 -0.000178 0" euler="0.0487 0 0">
                <joint name="wrist_roll" axis="-1 0 0" range="-2.74385 2.84121"/>
                <geom pos="0.006 0 -0.002" size="0.005 0.025 0.03" mass="0.032"/>
                <geom class="servo" pos="0.0234 0 0.0077" size="0.0124 0.0195 0.023" mass="0.055"/>
                <geom class="jaw" pos="0.028 0 -0.025" size="0.019 0.018 0.009"/>
                <geom class="jaw" pos="0.067 0 -0.0185" euler="0 -0.2 0" size="0.026 0.008 0.0055"/>
                <geom name="finger_a" class="contact" fromto="0.05 0 -0.019 0.1004 0 -0.0115"/>
                <geom pos="0.01 0.038 -0.004" size="0.002 0.016 0.012"/>
                <geom class="servo" pos="0.018 0.063 -0.004" euler="0 0 -0.436" size="0.004 0.016 0.016"/>
                <camera name="wrist" pos="0.025 0.06 -0.004" xyaxes="0 0 1 0.4226 0.9063 0" fovy="62"/>
                <site name="tip" pos="0.098127 -0.000218 -0.0079"/>
                <site name="pinch" pos="0.1004 0 -0.0075" xyaxes="1 0 0 0 0 -1"/>
                <!-- Drawn closed. -->
                <body name="jaw" pos="0.0234 0 0.0202">
                  <joint name="jaw" axis="0 -1 0" range="-0.17453 1.74533" ref="-0.17453"/>
                  <geom class="jaw" pos="0.008 0 -0.002" euler="0 0.17 0" size="0.018 0.0225 0.009" mass="0.012"/>
                  <geom class="jaw" pos="0.046 0 -0.0135" euler="0 0.31 0" size="0.025 0.008 0.0055"/>
                  <geom name="finger_b" class="contact" fromto="0.028 0 -0.011 0.077 0 -0.0237"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position name="shoulder_pan" joint="shoulder_pan"/>
    <position name="shoulder_lift" joint="shoulder_lift"/>
    <position name="elbow_flex" joint="elbow_flex"/>
    <position name="wrist_flex" joint="wrist_flex"/>
    <position name="wrist_roll" joint="wrist_roll"/>
    <position name="jaw" joint="jaw"/>
  </actuator>
</mujoco>
