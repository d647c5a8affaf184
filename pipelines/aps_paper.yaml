# What "Evaluating Machine Learning Classification Using Sorted Missing Percentage Technique Based on Missing Data"
# did with the APS data. It scores complete cases only, so its model never becomes champion.
source: aps
target: class
cost_fp: 10
cost_fn: 500
# The paper uses the single counters alone, less ac_000. The seven others are histograms.
ignore_matching: [ac_000, ag_*, ay_*, az_*, ba_*, cn_*, cs_*, ee_*]
treatments: [complete]
imbalance: [none]
scaling: standard
calibrate: false
outage: 0
trials: 1

paper:
  group: EXP2
  classifier: logistic
  # As printed, for the full data: 60,000 training and 16,000 test rows.
  published:
    invariant: # valid, missing, mean, median, mode, minimum, maximum
      cd_000: [59234, 676, 1209600, 1209600, 1209600, 1209600, 1209600]
    classes: # negatives, positives
      training: [59000, 1000]
      test: [15625, 375]
    ir_check: # negatives and positives present, IR, Pearson, likelihood ratio
      ac_000:
        training: [56127, 538, 104.3, 3199.883, 1406.807]
        test: [14878, 196, 75.9, 1239.109, 555.167]
    bins: # attributes in training and in test
      ">30%": [10, 10]
      20-30%: [14, 14]
      10-20%: [4, 4]
      5-10%: [13, 13]
    scores: # accuracy, F-measure and MCC in percent, on training rows and then on test rows
      CTRL:
        logistic: [99.58, 66.57, 67.45, 99.40, 66.67, 68.18]
        svm: [99.42, 37.80, 46.85, 99.15, 38.81, 47.93]
        knn: [99.66, 72.04, 73.90, 99.26, 55.23, 58.41]
        xgboost: [98.91, 58.89, 60.53, 98.44, 55.36, 58.22]
        random_forest: [98.33, 0.00, 0.00, 97.66, 0.00, 0.00]
      EXP1:
        logistic: [99.82, 76.88, 77.57, 99.69, 67.29, 68.23]
        svm: [99.66, 38.98, 49.12, 99.60, 44.44, 53.34]
        knn: [99.76, 65.51, 69.15, 99.63, 53.93, 59.17]
        xgboost: [98.94, 61.68, 62.56, 98.58, 59.49, 61.37]
        random_forest: [98.33, 0.00, 0.00, 97.66, 0.00, 0.00]
      EXP2:
        logistic: [99.68, 72.60, 73.44, 99.56, 73.24, 74.30]
        svm: [99.49, 41.43, 49.74, 99.28, 42.24, 51.00]
        knn: [99.73, 76.23, 77.47, 99.44, 63.64, 65.91]
        xgboost: [98.93, 60.48, 61.65, 98.51, 58.86, 60.89]
        random_forest: [98.93, 0.00, 0.00, 97.66, 0.00, 0.00]
      EXP3:
        logistic: [99.29, 59.47, 60.61, 99.08, 62.09, 63.23]
        svm: [99.08, 25.86, 36.98, 98.79, 31.18, 42.71]
        knn: [99.32, 59.01, 61.25, 98.89, 48.45, 51.91]
        xgboost: [98.86, 56.15, 58.04, 98.41, 54.64, 57.45]
        random_forest: [98.33, 0.00, 0.00, 97.66, 0.00, 0.00]
    detection: # beta, beta_opt, beta_payoff and Xc, on training rows and then on test rows
      CTRL: [0.0038, 0.0042, 0.0024, -1.7101, 0.0049, 0.0060, 0.0019, -1.6587]
      EXP1: [0.0003, 0.0018, 0.0004, -2.1413, 0.0026, 0.0031, 0.0021, -1.7731]
      EXP2: [0.0011, 0.0032, 0.0009, -1.9241, 0.0013, 0.0044, 0.0007, -1.8992]
      EXP3: [0.0152, 0.0071, 0.0056, -1.4396, 0.0142, 0.0093, 0.0039, -1.4646]
    studies: # TP, FN, FP, TN, recovered from the printed figures
      Costa 2016: [366, 9, 542, 15083]
      Gondek 2016: [363, 12, 490, 15135]
      Sumeet 2016: [360, 15, 398, 15227]
      Biteus 2017: [363, 12, 543, 15082]
      Rafsunjani 2019, under-sampled: [367, 8, 826, 14799]
      Rafsunjani 2019, actual: [336, 39, 539, 15086]
      Jose 2019: [361, 14, 420, 15205]
      EXP2-LR, as published: [78, 48, 9, 12750]
    auc:
      training: 0.974213
      test: 0.979435
